package gate

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"time"
)

const (
	bareFlag = "bare-proxy-to"
	// listenerFD is where a child finds the first of its extra files.
	listenerFD = 3
)

// bareProxy is the baseline. It is a process of its own, as `drover proxy` is.
type bareProxy struct {
	address string
	child   *exec.Cmd
	// lifeline is the child's input. The child ends with it, even if this program is killed.
	lifeline io.Closer
}

func startBare(ctx context.Context, target string) (*bareProxy, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	file, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &bareProxy{address: listener.Addr().String(), child: exec.CommandContext(ctx, self, "gate", "-"+bareFlag, target)}
	p.child.ExtraFiles, p.child.Stderr = []*os.File{file}, os.Stderr
	if p.lifeline, err = p.child.StdinPipe(); err != nil {
		return nil, err
	}
	return p, p.child.Start()
}

func (p *bareProxy) close() error { return errors.Join(p.lifeline.Close(), p.child.Wait()) }

// serveBare passes HTTP/1 on as HTTP/1, and HTTP/2, which is gRPC, as HTTP/2.
func serveBare(target string) error {
	listener, err := net.FileListener(os.NewFile(listenerFD, "listener"))
	if err != nil {
		return err
	}
	var http1, http2, both http.Protocols
	http1.SetHTTP1(true)
	http2.SetUnencryptedHTTP2(true)
	both.SetHTTP1(true)
	both.SetUnencryptedHTTP2(true)
	byVersion := map[int]http.Handler{}
	for version, protocols := range map[int]*http.Protocols{1: &http1, 2: &http2} {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target})
		proxy.Transport = &http.Transport{Protocols: protocols}
		byVersion[version] = proxy
	}
	server := &http.Server{
		Protocols: &both, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { byVersion[r.ProtoMajor].ServeHTTP(w, r) }),
	}
	ended := make(chan error, 2)
	go func() { ended <- server.Serve(listener) }()
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	return <-ended
}
