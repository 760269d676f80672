//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

const (
	haproxy         = "HAProxy"
	splicingHAProxy = "HAProxy, splicing"
	nginx           = "nginx stream"
	bareRelay       = "bare epoll relay"
	busyPolling     = headgate + ", busy-poll"

	// Forced, and with large pipes. Left to splice-auto, HAProxy spends about as much on bulk traffic over loopback
	// as it does without splicing, which is several times more.
	splicing = "option splice-request\n\toption splice-response"
)

// One thread for one CPU, and no logging. TLS uses AES-128-GCM, which is what Go picks.
const haproxyConfig = `
global
	nbthread 1
	maxconn 6000
	tune.pipesize 1048576
	ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
defaults
	mode tcp
	timeout connect 10s
	timeout client 10m
	timeout server 10m
	%s
listen kafka
	bind %s
	server backend %s
`

// One process, so that its CPU time is all in one place.
const nginxConfig = `
include /etc/nginx/modules-enabled/*stream.conf;
daemon off;
master_process off;
pid %s;
events { worker_connections 12000; }
stream {
	server {
		listen %s backlog=4096;
		proxy_pass %s;
	}
}
`

// relays starts each proxy before the same back end.
type relays struct {
	session     *session
	backEnd     string
	certificate certificate
}

// headgate is measured on the broker's port, where a client's Produce and Fetch go.
func (r relays) headgate(secure bool) side { return r.headgateWith(headgate, secure) }

func (r relays) headgateWith(name string, secure bool, extra ...string) side {
	return side{name, func(ctx context.Context, target *server.Server) error {
		port, err := freePort()
		if err != nil {
			return err
		}
		flags := append([]string{fmt.Sprint("--broker-port-base=", port-canned.NodeID)}, extra...)
		if secure {
			flags = append(flags, "--listeners=SSL://"+target.Address,
				"--ssl-cert-file="+r.certificate.file, "--ssl-key-file="+r.certificate.keyFile)
		}
		err = r.session.startHeadgate(ctx, target, r.backEnd, flags...)
		target.Address = fmt.Sprint("127.0.0.1:", port)
		return err
	}}
}

func (r relays) haproxy(name, option string, secure bool) side {
	return side{name, func(ctx context.Context, target *server.Server) error {
		program, err := process.Find("haproxy", "haproxy")
		if err != nil {
			return err
		}
		bind := target.Address
		if secure {
			bind += " ssl crt " + r.certificate.file
		}
		path := filepath.Join(target.Directory, "haproxy.cfg")
		if err := os.WriteFile(path, fmt.Appendf(nil, haproxyConfig, option, bind, r.backEnd), 0o600); err != nil {
			return err
		}
		return target.Start(ctx, program, "-db", "-f", path)
	}}
}

func (r relays) bare() side {
	return side{bareRelay, func(ctx context.Context, target *server.Server) error {
		return target.StartBaseline(ctx, r.session.program("relay"), "-upstream", r.backEnd)
	}}
}

func (r relays) nginx() side {
	return side{nginx, func(ctx context.Context, target *server.Server) error {
		program, err := process.Find("nginx", "nginx libnginx-mod-stream")
		if err != nil {
			return err
		}
		path := filepath.Join(target.Directory, "nginx.conf")
		config := fmt.Appendf(nil, nginxConfig, filepath.Join(target.Directory, "nginx.pid"), target.Address, r.backEnd)
		if err := os.WriteFile(path, config, 0o600); err != nil {
			return err
		}
		return target.Start(ctx, program, "-e", "stderr", "-c", path)
	}}
}
