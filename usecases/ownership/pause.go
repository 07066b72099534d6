package ownership

import (
	"maps"
	"sync"
)

// Pause has the gate hold a namespace's requests, as it does for a record that
// is not trusted. It is in memory only, so nothing may rely on it for safety.
// resume may be called again.
func (r *Registry) Pause(namespace string) (resume func()) {
	r.countPause(namespace, 1)
	return sync.OnceFunc(func() { r.countPause(namespace, -1) })
}

func (r *Registry) countPause(namespace string, change int) {
	r.writing.Lock()
	defer r.writing.Unlock()
	next := map[string]int{}
	if paused := r.paused.Load(); paused != nil {
		maps.Copy(next, *paused)
	}
	if next[namespace] += change; next[namespace] == 0 {
		delete(next, namespace)
	}
	r.paused.Store(&next)
	r.changed.Fire()
}

func (r *Registry) isPaused(namespace string) bool {
	paused := r.paused.Load()
	return paused != nil && (*paused)[namespace] > 0
}
