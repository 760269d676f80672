package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/headgate-kafka/headgate/wire/client"
)

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return errors.Is(err, client.ErrTimeout) || ok && network.Timeout()
}

// isTLSAlert reports whether the peer refused us. crypto/tls exports no type for an alert, only this name of the step.
func isTLSAlert(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

// explain adds the remedy to a failure that a setting is likely to have caused.
func (c *Cluster) explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
	var remedy string
	switch {
	case errors.Is(err, client.ErrLogin):
		remedy = "check --upstream-credentials-file"
	case !c.SpeaksTLS() && errors.Is(err, client.ErrNegotiation):
		remedy = "if the broker speaks TLS, set --upstream-ssl"
	case !c.SpeaksTLS():
		return err
	case untrusted:
		remedy = "the broker's certificate must name its host and be signed by an authority in --upstream-ssl-ca-file; " +
			"an empty upstream.ssl.endpoint.identification.algorithm turns off the check of the host alone"
	case isTLSAlert(err), errors.Is(err, client.ErrNegotiation):
		// In TLS 1.3 our side of the handshake ends before the broker has judged it.
		remedy = "if the broker demands a client certificate, check --upstream-ssl-cert-file and --upstream-ssl-key-file"
	case notTLS || hungUp:
		remedy = "if the broker does not speak TLS on this port, drop --upstream-ssl"
	default:
		return err
	}
	return fmt.Errorf("%w (%s)", err, remedy)
}

// Brief words a failure for a place that shows the address already, where each layer has named it again.
func Brief(address string, err error) string {
	return strings.NewReplacer(
		"broker "+address+": ", "", "dial "+address+": ", "", "dial tcp "+address+": connect: ", "", client.ErrDisconnected.Error()+": ", "",
	).Replace(err.Error())
}
