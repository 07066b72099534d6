package deletion

type (
	// Deprecated: Use Record.
	Line = Record
	// Deprecated: Use Progress.
	Account = Progress
	// Deprecated: Use Failure.
	Setback = Failure
)

// Deprecated: Use Join.
func Accounts(pages []Page, confirmations []Confirmation, members []string) []Progress {
	return Join(pages, confirmations, members)
}

// Deprecated: Use Complete.
func (p Progress) Settled() bool { return p.Complete() }
