package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	kafkaPort   = "9092"
	localBroker = "127.0.0.1:" + kafkaPort
)

// brokerList is a flag whose values add up.
type brokerList []string

func (l *brokerList) String() string { return strings.Join(*l, ",") }
func (*brokerList) Type() string     { return "string" }

func (l *brokerList) Set(text string) error {
	*l = append(*l, text)
	return nil
}

// dialFlags are the flags of every command that dials a broker. Secrets come in files, never as a flag's value.
type dialFlags struct {
	flags           *pflag.FlagSet
	prefix          string // of the flags' names, where a command dials a second cluster
	brokers         brokerList
	ssl             bool
	credentialsFile string
	connectTimeout  time.Duration

	file *clientfile.File // once it has been read
}

// tlsFileFlags yields each flag that names a file for TLS, with the setting that it stands for.
func tlsFileFlags(yield func(name string, setting tlsfile.Setting) bool) {
	for _, setting := range tlsfile.Settings {
		if !setting.Inline && !yield(strings.ReplaceAll(setting.Key, ".", "-"), setting) {
			return
		}
	}
}

func (d *dialFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.VarP(&d.brokers, "brokers", "b", "brokers to start from, as `HOST:PORT,...`; SSL:// before one implies --ssl (default: the client file's, or "+localBroker+")")
	d.registerSecurity(flags)
	flags.DurationVar(&d.connectTimeout, "connect-timeout", 5*time.Second, "how long to wait for a broker to connect and log in")
}

func (d *dialFlags) registerSecurity(flags *pflag.FlagSet) {
	d.flags = flags
	flags.BoolVar(&d.ssl, d.prefix+"ssl", false, "use TLS (any other --"+d.prefix+"ssl-* flag implies it)")
	for name, setting := range tlsFileFlags {
		flags.String(d.prefix+name, "", "`path` of "+strings.ToLower(setting.Help[:1])+strings.TrimSuffix(setting.Help[1:], "."))
	}
	flags.StringVar(&d.credentialsFile, d.prefix+"credentials-file", "", "client `file` of Java's clients, librdkafka or kcat, with a login, TLS settings or both")
}

// config describes the cluster that -b names, or else the client file.
func (d *dialFlags) config() (client.Config, error) {
	if d.brokers != nil {
		return d.configFor("-b", d.brokers.String())
	}
	file, err := d.clientFile()
	if err != nil {
		return client.Config{}, err
	}
	return d.configFor("--credentials-file", cmp.Or(file.Brokers, localBroker))
}

// clientFile reads the file only once, because it may be a pipe.
func (d *dialFlags) clientFile() (clientfile.File, error) {
	if d.file == nil {
		file, err := clientfile.Read(d.credentialsFile)
		if err != nil {
			return file, fmt.Errorf("--%scredentials-file: %w", d.prefix, err)
		}
		d.file = &file
	}
	return *d.file, nil
}

// configFor describes the cluster with these brokers. origin is the flag that named them.
func (d *dialFlags) configFor(origin, brokers string) (config client.Config, err error) {
	addresses, schemes, err := clientfile.CutSchemes(brokers)
	if err == nil {
		config.Seeds, err = parseBrokers(addresses)
	}
	if err != nil {
		return config, exit.Usagef("%s: %w", origin, err)
	}
	if d.connectTimeout <= 0 {
		return config, exit.Usagef("--connect-timeout must be above zero")
	}
	options, err := d.tlsOptions(schemes)
	if err != nil {
		return config, err
	}
	file, err := d.clientFile()
	if err != nil {
		return config, err
	}
	if schemes.Login && file.Credentials == nil {
		return config, exit.Usagef("%s: a SASL_ scheme needs a login in --%scredentials-file", origin, d.prefix)
	}
	security, err := file.Secure(options)
	config.TLS, config.Credentials, config.ConnectTimeout = security.TLS, security.Credentials, d.connectTimeout
	return config, err
}

func (d *dialFlags) tlsOptions(schemes clientfile.Schemes) (options clientfile.Options, err error) {
	for name, setting := range tlsFileFlags {
		name = d.prefix + name
		path := d.flags.Lookup(name).Value.String()
		if other := options.Files.Origin(setting.Part); path != "" && other != "" {
			return options, exit.Usagef("--%s and --%s give the same thing; keep one of them", d.prefix+strings.ReplaceAll(other, ".", "-"), name)
		}
		options.Files.Set(setting, "--"+name, path)
	}
	if options.Files.HasHalfAPair() {
		return options, exit.Usagef("--%[1]sssl-cert-file and --%[1]sssl-key-file go together", d.prefix)
	}
	if d.ssl || schemes.TLS || !options.Files.Empty() {
		options.Encryption = clientfile.Required
	}
	return options, nil
}

// upstreamFlags make a proxy reach a cluster as config does, which came from these flags.
func (d *dialFlags) upstreamFlags(config client.Config) (flags []string) {
	if config.TLS != nil {
		flags = append(flags, "--upstream-ssl=true")
	}
	return append(flags, d.fileFlags("--upstream-")...)
}

// fileFlags repeats each flag that named a file, with the prefix before its name.
func (d *dialFlags) fileFlags(prefix string) (flags []string) {
	names := []string{"credentials-file"}
	for name := range tlsFileFlags {
		names = append(names, name)
	}
	for _, name := range names {
		if path := d.flags.Lookup(name).Value.String(); path != "" {
			flags = append(flags, prefix+name+"="+path)
		}
	}
	return flags
}

// parseBrokers also takes a host without a port, as kcat does.
func parseBrokers(list string) ([]string, error) {
	addresses := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(addresses) == 0 {
		return nil, errors.New("want a broker's HOST:PORT")
	}
	for i, typed := range addresses {
		address := typed
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + kafkaPort
		}
		host, port, err := net.SplitHostPort(address)
		number, _ := strconv.ParseUint(port, 10, 17)
		_, hostErr := strconv.Atoi(host) // a bare port, as in -b 9093
		if err != nil || host == "" || hostErr == nil || number < 1 || number > 65535 {
			return nil, fmt.Errorf("%q is not HOST:PORT, as in 127.0.0.1:9092 or [::1]:9092", typed)
		}
		addresses[i] = address
	}
	return addresses, nil
}
