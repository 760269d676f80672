package cli

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/credentials"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/pemfile"
	"github.com/headgate-kafka/headgate/wire/client"
)

const kafkaPort = "9092"

// dialFlags are the flags of every command that dials a broker. Secrets come in files, never as a flag's value.
type dialFlags struct {
	brokers                   string
	ssl                       bool
	caFile, certFile, keyFile string
	credentialsFile           string
	connectTimeout            time.Duration
}

func (d *dialFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&d.brokers, "brokers", "b", "127.0.0.1:"+kafkaPort, "brokers to start from, as `HOST:PORT,...`")
	flags.BoolVar(&d.ssl, "ssl", false, "use TLS (any --ssl-*-file implies it)")
	flags.StringVar(&d.caFile, "ssl-ca-file", "", "PEM `file` of the authorities to trust, in place of the system's")
	flags.StringVar(&d.certFile, "ssl-cert-file", "", "PEM `file` of the certificate to present")
	flags.StringVar(&d.keyFile, "ssl-key-file", "", "PEM `file` of that certificate's key")
	flags.StringVar(&d.credentialsFile, "credentials-file", "", "`file` with the mechanism=, username= and password= of a SASL login")
	flags.DurationVar(&d.connectTimeout, "connect-timeout", 5*time.Second, "how long to wait for a broker to connect and log in")
}

func (d *dialFlags) config() (config client.Config, err error) {
	if config.Seeds, err = parseBrokers(d.brokers); err != nil {
		return config, err
	}
	if config.ConnectTimeout = d.connectTimeout; d.connectTimeout <= 0 {
		return config, exit.Usagef("--connect-timeout must be above zero")
	}
	if config.TLS, err = d.tlsConfig(); err != nil {
		return config, err
	}
	if d.credentialsFile != "" {
		if config.Credentials, err = credentials.Read(d.credentialsFile); err != nil {
			return config, fmt.Errorf("--credentials-file: %w", err)
		}
	}
	return config, nil
}

// parseBrokers also takes a host without a port, as kcat does, and PLAINTEXT://host:port, as Kafka's tools do.
func parseBrokers(list string) ([]string, error) {
	addresses := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(addresses) == 0 {
		return nil, exit.Usagef("-b needs a broker's HOST:PORT")
	}
	for i, typed := range addresses {
		address := strings.TrimPrefix(typed, "PLAINTEXT://")
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + kafkaPort
		}
		host, port, err := net.SplitHostPort(address)
		number, _ := strconv.ParseUint(port, 10, 17)
		_, hostErr := strconv.Atoi(host) // a bare port, as in -b 9093
		if err != nil || host == "" || hostErr == nil || number < 1 || number > 65535 {
			return nil, exit.Usagef("-b: %q is not HOST:PORT, as in 127.0.0.1:9092 or [::1]:9092", typed)
		}
		addresses[i] = address
	}
	return addresses, nil
}

func (d *dialFlags) tlsConfig() (*tls.Config, error) {
	if !d.ssl && d.caFile+d.certFile+d.keyFile == "" {
		return nil, nil
	}
	if (d.certFile == "") != (d.keyFile == "") {
		return nil, exit.Usagef("--ssl-cert-file and --ssl-key-file go together")
	}
	authorities, err := pemfile.ReadAuthorities(d.caFile)
	if err != nil {
		return nil, fmt.Errorf("--ssl-ca-file: %w", err)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
	if d.certFile != "" {
		certificate, err := pemfile.ReadPair(d.certFile, d.keyFile)
		if err != nil {
			return nil, fmt.Errorf("--ssl-cert-file and --ssl-key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
