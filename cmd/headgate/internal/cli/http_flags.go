package cli

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/remote"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

const accessHelp = "A server answers its own machine. From another, use TLS and be one of its super.users,\n" +
	"by a client certificate or by the login in --credentials-file."

// httpFlags are the flags of every command that calls a server's HTTP port.
type httpFlags struct {
	address  string
	security dialFlags
}

func (h *httpFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&h.address, "http", settings.DefaultHTTPAddress, "the server's --http-listen, as `HOST:PORT`; https:// before it implies --ssl")
	h.security.registerSecurity(command.Flags())
}

func (h *httpFlags) server() (server remote.Server, err error) {
	address, secure := strings.CutPrefix(h.address, "https://")
	if server.Address, err = parseHTTPAddress(strings.TrimSuffix(strings.TrimPrefix(address, "http://"), "/")); err != nil {
		return server, err
	}
	options, err := h.security.tlsOptions(clientfile.Schemes{TLS: secure})
	if err != nil {
		return server, err
	}
	file, err := h.security.clientFile()
	if err != nil {
		return server, err
	}
	if file.Credentials != nil {
		server.User, server.Password = file.Credentials.User(), file.Password
	}
	security, err := file.Secure(options)
	server.TLS = security.TLS
	return server, err
}

// parseHTTPAddress takes the default's host or port for one that is left out.
func parseHTTPAddress(typed string) (string, error) {
	defaultHost, defaultPort, _ := net.SplitHostPort(settings.DefaultHTTPAddress)
	address := typed
	if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
		address += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 17)
	_, hostErr := strconv.Atoi(host) // a bare port
	if err != nil || typed == "" || hostErr == nil || strings.ContainsAny(host, "/@?# ") || number < 1 || number > 65535 {
		return "", exit.Usagef("--http: %q is not HOST:PORT, as in %s", typed, settings.DefaultHTTPAddress)
	}
	return net.JoinHostPort(cmp.Or(host, defaultHost), port), nil
}

// kickCommand is the start of a command line that reaches the same server in the same way.
func (h *httpFlags) kickCommand() string {
	words := []string{"headgate", "kick"}
	if h.address != settings.DefaultHTTPAddress {
		words = append(words, "--http", h.address)
	}
	if h.security.ssl {
		words = append(words, "--ssl")
	}
	words = append(words, h.security.fileFlags("--")...)
	for i, word := range words {
		words[i] = printable.ShellWord(word)
	}
	return strings.Join(words, " ")
}
