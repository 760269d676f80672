package network

import (
	"encoding/binary"
	"net/netip"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// kernelSocket is what the kernel says of a socket of the server's.
type kernelSocket struct{ backlog, receiveBytes, sendBytes uint32 }

// describeSocket asks sock_diag(7) for one IPv4 socket. A listening one has no remote address.
func describeSocket(t *testing.T, local, remote netip.AddrPort) kernelSocket {
	t.Helper()
	const (
		requestBytes, messageBytes = 56, 72 // inet_diag_req_v2 and inet_diag_msg
		memoryAttribute            = 7      // INET_DIAG_SKMEMINFO
	)
	native := binary.NativeEndian
	request := make([]byte, unix.SizeofNlMsghdr+requestBytes)
	native.PutUint32(request, uint32(len(request)))
	native.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(request[6:], unix.NLM_F_REQUEST)
	body := request[unix.SizeofNlMsghdr:]
	copy(body, []byte{unix.AF_INET, unix.IPPROTO_TCP, 1 << (memoryAttribute - 1)})
	binary.BigEndian.PutUint16(body[8:], local.Port())
	binary.BigEndian.PutUint16(body[10:], remote.Port())
	copy(body[12:], local.Addr().AsSlice())
	copy(body[28:], remote.Addr().AsSlice())
	native.PutUint64(body[48:], 1<<64-1) // any cookie

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	harness.Must(t, err)
	defer func() { _ = unix.Close(fd) }()
	harness.Must(t, unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}))
	reply := make([]byte, 8<<10)
	n, err := unix.Read(fd, reply)
	harness.Must(t, err)
	message := reply[unix.SizeofNlMsghdr:n]
	if native.Uint16(reply[4:]) == unix.NLMSG_ERROR {
		t.Fatalf("sock_diag of %v: %v", local, syscall.Errno(-int32(native.Uint32(message))))
	}
	for rest := message[messageBytes:]; len(rest) > 0; rest = rest[(native.Uint16(rest)+3)&^3:] {
		if native.Uint16(rest[2:]) == memoryAttribute {
			return kernelSocket{backlog: native.Uint32(message[60:]), receiveBytes: native.Uint32(rest[8:]), sendBytes: native.Uint32(rest[16:])}
		}
	}
	t.Fatalf("sock_diag of %v says nothing of memory", local)
	return kernelSocket{}
}

func TestSocketSettingsReachTheKernel(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		server := b.start(t, "socket.listen.backlog.size=37\nsocket.receive.buffer.bytes=20000\nlistener.name.plaintext.socket.send.buffer.bytes=30000")
		// In the proxy this is the broker's port, not the bootstrap port.
		port := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(metadata(t, dial(t, server.Address())).Brokers[0].Port))
		if got := describeSocket(t, port, netip.AddrPort{}).backlog; got != 37 {
			t.Errorf("the backlog is %d", got)
		}
		c := dial(t, port.String())
		harness.Must(t, c.ping())
		// Linux doubles what it is given.
		if got := describeSocket(t, port, netip.MustParseAddrPort(c.LocalAddr().String())); got.receiveBytes != 40000 || got.sendBytes != 60000 {
			t.Errorf("got %+v", got)
		}
	})
}
