package settings

import (
	"fmt"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/clientfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
)

const upstreamPrefix = "upstream."

// tlsFileSettings has a row for each way to give a certificate, a key, authorities or their passwords.
func tlsFileSettings(prefix string, files *tlsfile.Sources) []setting {
	var rows []setting
	for _, file := range tlsfile.Settings {
		row := setting{key: prefix + file.Key, help: file.Help, value: value{
			kind: "path",
			text: func() string { return files.Get(file) },
			set: func(text string) error {
				files.Set(file, prefix+file.Key, text)
				return nil
			},
		}}
		if file.Inline {
			row.value.kind, row.change = secretKind, byReload
		}
		rows = append(rows, row)
	}
	return rows
}

// checkAlternatives refuses two settings that give the same part. A listener's own
// setting may take the place of another that it would inherit.
func checkAlternatives(prefix string, given map[string]assignment) error {
	earlier := map[tlsfile.Part]assignment{}
	for _, file := range tlsfile.Settings {
		a := given[prefix+file.Key]
		if a.Value == "" {
			continue
		}
		if other, taken := earlier[file.Part]; taken {
			return a.refuse("%s (from %s) gives the same thing; keep one of them", other.Key, other.Origin)
		}
		earlier[file.Part] = a
	}
	return nil
}

func (c *Config) tlsSettings(o *ListenerOptions) []setting {
	rows := append(tlsFileSettings("", &o.Files), setting{
		key: "ssl.client.auth", value: choice(&o.ClientAuth, "auto", "none", "requested", "required"),
		help: "Whether clients must show a certificate. With auto they must if ssl.ca.file is set. As in Kafka, a truststore alone demands none.",
	}, setting{
		key: tlsVersionsKey, value: names(&o.TLSVersions, tlsVersions),
		help: "The TLS versions to accept. Those before TLSv1.2 stay off, even if they are listed.",
	})
	for i := range rows {
		rows[i].perListener, rows[i].needs, rows[i].change = true, tlsListener, byReload
	}
	return append(rows, setting{
		key: "ssl.reload.interval.ms", value: durationOrOff(&c.CertificateInterval),
		help: "How often to look for renewed certificate files. SIGHUP reads them at once.",
	})
}

func (c *Config) upstreamTLSSettings() []setting {
	u := &c.Upstream
	formatHostCheck := func(check clientfile.Check) string {
		return map[clientfile.Check]string{clientfile.AuthorityAndHost: "https", clientfile.AuthorityOnly: "none"}[check]
	}
	return append([]setting{{
		key: "upstream.ssl", value: onOff(&u.tls), defaultText: "true if anything asks for TLS",
		help: "Reaches the cluster over TLS. Any upstream.ssl.* setting, an SSL:// or SASL_SSL:// address and a client file can ask for it. " +
			"Unless authorities are given, the system's are trusted.",
	}, {
		key: "upstream.ssl.endpoint.identification.algorithm", value: bind(&u.hostCheck, "https|none", clientfile.ParseHostCheck, formatHostCheck),
		help: "With none, or an empty value as in Kafka, a broker's certificate need not name its host. Its authority is still checked.",
	}, {
		key: "upstream.ssl.verify", value: onOff(&u.verify),
		help: "Checks the brokers' certificates. Without it, anyone on the path can pose as a broker.",
	}}, tlsFileSettings(upstreamPrefix, &u.Options.Files)...)
}

// checkUpstreamTLS works out Upstream.Options.
func (c *Config) checkUpstreamTLS() error {
	u := &c.Upstream
	for _, row := range append(c.upstreamTLSSettings()[1:], setting{key: "upstream"}) {
		a := c.given[row.key]
		if a.Value == "" || row.key == "upstream" && !u.schemes.TLS {
			continue
		}
		if c.isGiven("upstream.ssl") && !u.tls {
			return a.refuse("it needs TLS, but upstream.ssl is false")
		}
		u.tls = true
	}
	if u.tls {
		u.Options.Encryption = clientfile.Required
	} else if c.isGiven("upstream.ssl") {
		u.Options.Encryption = clientfile.Forbidden
	}
	u.Options.Check = u.hostCheck
	if !u.verify {
		u.Options.Check = clientfile.Unchecked
	}
	if u.Options.Files.HasHalfAPair() {
		return fmt.Errorf("%sssl.cert.file and %[1]sssl.key.file go together", upstreamPrefix)
	}
	return checkAlternatives(upstreamPrefix, c.given)
}
