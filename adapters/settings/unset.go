package settings

// UnsetForMoves names the settings that a node which only deletes would need to
// move namespaces too.
func (s Settings) UnsetForMoves() []string {
	if s.Peer.Listen != "" {
		return nil
	}
	unset := []string{nameListen, namePeers, nameSecret}
	if s.Cluster == "" {
		return append([]string{nameCluster}, unset...)
	}
	return unset
}
