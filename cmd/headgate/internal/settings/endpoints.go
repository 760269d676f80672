package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// The security protocols of a listener.
const (
	plaintext     = "PLAINTEXT"
	ssl           = "SSL"
	saslPlaintext = "SASL_PLAINTEXT"
	saslSSL       = "SASL_SSL"
)

var (
	protocols   = []string{plaintext, ssl, saslPlaintext, saslSSL}
	namePattern = regexp.MustCompile(`^[A-Z0-9_.-]+$`)
	hostPattern = regexp.MustCompile(`^[A-Za-z0-9%._:-]*$`)
)

// Endpoint is one entry of listeners or advertised.listeners.
type Endpoint struct {
	Name string
	Host string // empty for every interface
	Port int
}

// Address returns host:port.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

func (e Endpoint) String() string { return e.Name + "://" + e.Address() }

func (e Endpoint) loopback() bool {
	address, err := netip.ParseAddr(e.Host)
	return strings.EqualFold(e.Host, "localhost") || (err == nil && address.IsLoopback())
}

func (e Endpoint) wildcard() bool {
	address, err := netip.ParseAddr(e.Host)
	return e.Host == "" || (err == nil && address.IsUnspecified())
}

// collides reports whether the two cannot both be bound. They can share a port
// only as different IP literals, and neither may cover the other.
func (e Endpoint) collides(other Endpoint) bool {
	if e.Port == 0 || e.Port != other.Port {
		return false
	}
	mine, myErr := netip.ParseAddr(e.Host)
	theirs, theirErr := netip.ParseAddr(other.Host)
	if myErr != nil || theirErr != nil {
		return true
	}
	return mine.Is4() == theirs.Is4() && (mine == theirs || mine.IsUnspecified() || theirs.IsUnspecified())
}

func parseEndpoint(text string) (Endpoint, error) {
	name, address, ok := strings.Cut(text, "://")
	if !ok {
		return Endpoint{}, errors.New("want NAME://HOST:PORT, such as PLAINTEXT://127.0.0.1:9092")
	}
	name, err := parseListenerName(name)
	if err != nil {
		return Endpoint{}, err
	}
	// Kafka takes an IPv6 address without brackets, since the port is never left out.
	if at := strings.LastIndex(address, ":"); at > 0 {
		if _, err := netip.ParseAddr(address[:at]); err == nil {
			address = net.JoinHostPort(address[:at], address[at+1:])
		}
	}
	host, port, err := parseHostPort(address)
	return Endpoint{Name: name, Host: host, Port: port}, err
}

func parseListenerName(text string) (string, error) {
	name := strings.ToUpper(text)
	if !namePattern.MatchString(name) {
		return "", errors.New("a listener's name is made of letters, digits, dots, _ and -")
	}
	return name, nil
}

func parseHostPort(text string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil || !hostPattern.MatchString(host) {
		return "", 0, errors.New("want HOST:PORT, with an IPv6 address in brackets")
	}
	if port, err = parseInteger(portText, 0, math.MaxUint16); err != nil {
		return "", 0, fmt.Errorf("for the port, %w", err)
	}
	return host, port, nil
}

func parseProtocolPair(name, protocol string) (string, string, error) {
	name, err := parseListenerName(name)
	if err != nil {
		return "", "", err
	}
	protocol, err = parseChoice(protocol, protocols)
	return name, protocol, err
}
