package process

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestAFreeAddressIsKeptForItsServer(t *testing.T) {
	address, err := FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	if err := reserve(address); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("another process could choose it too: %v", err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatalf("its server cannot bind it: %v", err)
	}
	_ = listener.Close()
}
