//go:build linux

package bareloop

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/process"
)

func TestRelayCarriesMoreThanItsSocketsHold(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = echo.Close() }()
	sent := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		if connection, err := echo.Accept(); err == nil {
			whole, _ := io.ReadAll(io.LimitReader(connection, int64(len(sent))))
			_, _ = connection.Write(whole) // the client sees any failure
			_ = connection.Close()
		}
	}()
	address, err := process.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	failed := make(chan error, 1)
	go func() { failed <- Relay(address, echo.Addr().String()) }()
	client, err := net.Dial("tcp", address)
	for ; err != nil; client, err = net.Dial("tcp", address) {
		select {
		case err := <-failed:
			t.Fatal(err)
		case <-time.After(time.Millisecond):
		}
	}
	defer func() { _ = client.Close() }()
	_ = client.SetDeadline(time.Now().Add(time.Minute))
	if _, err := client.Write(sent); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes came back, with error %v", len(got), len(sent), err)
	}
}
