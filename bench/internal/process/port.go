package process

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below the kernel's ephemeral range. One from inside it could be taken by any outbound
// connection while its server is starting or restarting.
const (
	firstPort    = 10000
	portCount    = 10000
	portAttempts = 1000
)

var issuedPorts sync.Map // port → struct{}; never issued twice, since its server may not have bound it yet

// FreeAddress returns a loopback host:port that nothing listens on, for a program that cannot be given port 0.
func FreeAddress() (string, error) {
	var err error
	for range portAttempts {
		port := firstPort + rand.IntN(portCount)
		_, issued := issuedPorts.LoadOrStore(port, struct{}{})
		if issued {
			continue
		}
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", fmt.Errorf("no free port from %d to %d: %w", firstPort, firstPort+portCount-1, err)
}
