package handover

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func channels(t *testing.T) (ends [2]*channel) {
	ours, theirs, err := socketPair()
	must(t, err)
	for i, file := range []*os.File{ours, theirs} {
		ends[i], err = newChannel(file)
		must(t, err)
		t.Cleanup(func() { _ = ends[i].conn.Close() })
	}
	return ends
}

func listening(t *testing.T, label, asked string) (Socket, string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer func() { _ = listener.Close() }()
	socket, err := Duplicate(label, asked, listener)
	must(t, err)
	t.Cleanup(func() { _ = socket.File.Close() })
	return socket, listener.Addr().String()
}

func TestAPassedSocketStaysNonBlockingAndClosesOnExec(t *testing.T) {
	ends := channels(t)
	sent, _ := listening(t, "data/", "127.0.0.1:0")
	must(t, ends[0].send(message{Step: stepSocket, Socket: &sent}))
	got, err := ends[1].receive()
	must(t, err)
	defer CloseAll([]Socket{*got.Socket})
	for _, file := range []*os.File{sent.File, got.Socket.File} {
		must(t, withDescriptor(file, func(fd int) error {
			status, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
			flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
			if status&unix.O_NONBLOCK == 0 || flags&unix.FD_CLOEXEC == 0 {
				t.Errorf("descriptor %d has the status %#x and the flags %#x", fd, status, flags)
			}
			return err
		}))
	}
}

func TestAMessageOverTheLimitIsRefused(t *testing.T) {
	ends := channels(t)
	_, err := ends[0].conn.Write(binary.BigEndian.AppendUint32(nil, maxMessageBytes+1))
	must(t, err)
	if _, err := ends[1].receive(); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestTheStockMatchesByLabelOrByAddress(t *testing.T) {
	socket, address := listening(t, "data/", "127.0.0.1:0")
	_, port, _ := net.SplitHostPort(address)
	var stock Stock
	must(t, stock.Add([]Socket{socket}))
	for asked, want := range map[[2]string]bool{
		{"data/", "127.0.0.1:0"}: true, {"renamed/", address}: true, {"renamed/", "localhost:" + port}: true,
		{"renamed/", "127.0.0.1:0"}: false, {"data/", "127.0.0.1:1"}: false, {"data/", "127.0.0.2:" + port}: false, {"data/", ":" + port}: false,
	} {
		file, err := stock.Take(asked[0], asked[1])
		if must(t, err); (file != nil) != want {
			t.Errorf("%q: found a socket: %v", asked, file != nil)
		}
		if file != nil {
			must(t, file.Close())
		}
	}
}

func TestTheStockRefusesWhatIsNoTCPListener(t *testing.T) {
	datagrams, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer func() { _ = datagrams.Close() }()
	socket, err := Duplicate("", "", datagrams)
	must(t, err)
	if err := new(Stock).Add([]Socket{socket}); err == nil || !strings.Contains(err.Error(), "ListenStream=") {
		t.Errorf("got %v", err)
	}
}

func TestAWaiterOverTheLimitTakesThePlaceOfTheOldest(t *testing.T) {
	var outcomes Outcomes
	must(t, outcomes.Listen())
	defer outcomes.Close()
	if pids, err := Servers(); err != nil || !slices.Contains(pids, os.Getpid()) {
		t.Errorf("this process is not among %v: %v", pids, err)
	}
	var waiters []*json.Decoder
	for range maxWaiters + 1 {
		conn, err := net.Dial("unix", socketName(os.Getpid()))
		must(t, err)
		defer func() { _ = conn.Close() }()
		waiters = append(waiters, json.NewDecoder(conn))
		must(t, waiters[len(waiters)-1].Decode(new(Outcome)))
	}
	outcomes.Announce(Outcome{PID: 7})
	for i, waiter := range waiters {
		var got Outcome
		if err := waiter.Decode(&got); i == 0 && !errors.Is(err, io.EOF) || i > 0 && got.PID != 7 {
			t.Errorf("waiter %d got %+v and %v", i, got, err)
		}
	}
}
