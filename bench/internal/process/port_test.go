package process

import (
	"errors"
	"net"
	"net/netip"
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

func TestEveryPortOfARowIsKept(t *testing.T) {
	const count = 4
	address, err := FreeAddresses(count)
	if err != nil {
		t.Fatal(err)
	}
	for offset := range count {
		port := int(netip.MustParseAddrPort(address).Port()) + offset
		if err := reserve(loopback(port)); !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("another process could choose port %d too: %v", port, err)
		}
	}
}
