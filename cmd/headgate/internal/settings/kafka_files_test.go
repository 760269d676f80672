package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/tlsfile"
)

const (
	envProvider = "config.providers=env\nconfig.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider"
	secretInEnv = "HEADGATE_SECRET=hunter2"
)

func TestAResolvedValueIsNeverRepeated(t *testing.T) {
	for _, row := range defaults().table() {
		if row.key == "max.connections.per.ip.overrides" { // It looks names up.
			continue
		}
		var base []string
		if row.backend == proxyOnly && row.key != "upstream" {
			base = []string{"upstream=a:1"}
		}
		config, err := load(t, append(base, envProvider, secretInEnv, row.key+"=${env:HEADGATE_SECRET}")...)
		shown := fmt.Sprint(err)
		if err == nil {
			changes, err := mustLoad(t, base...).Changes(config)
			shown = fmt.Sprint(config.Entries(), config.Warnings, changes, err)
		}
		if strings.Contains(strings.ToLower(shown), "hunter2") {
			t.Errorf("%s: got %.300s", row.key, shown)
		}
	}
}

func TestAPasswordIsHiddenAndTakenAsItIs(t *testing.T) {
	const password = `"hunter2 # ${x} ${y:z}`
	tls := []string{"listeners=SSL://127.0.0.1:1", "ssl.keystore.location=k"}
	was := mustLoad(t, append(tls, "ssl.keystore.password=hunter2")...)
	now := mustLoad(t, append(tls, "listener.name.ssl.ssl.keystore.password="+password)...)
	changes, err := was.Changes(now)
	if want := []string{"listener.name.ssl.ssl.keystore.password=[hidden]"}; err != nil || !slices.Equal(changes, want) {
		t.Errorf("got %q, %v", changes, err)
	}
	if shown := fmt.Sprint(was.Entries(), now.Entries()); strings.Contains(shown, "hunter2") || !entry(t, was, "ssl.keystore.password").Secret {
		t.Errorf("got %s", shown)
	}
	if got := now.Listeners[0].Files.Get(tlsfile.Setting{Key: "ssl.keystore.password", Part: tlsfile.KeystorePassword}); got != password {
		t.Errorf("the password is %q", got)
	}
}

func TestTheControlPlaneCannotResolvePlaceholders(t *testing.T) {
	_, err := mustLoad(t, envProvider, "HEADGATE_SECRET=7").With([]Override{{Key: "num.io.threads", Value: "${env:HEADGATE_SECRET}"}})
	if err == nil || !strings.Contains(err.Error(), "not resolved") {
		t.Errorf("got %v", err)
	}
}

func TestAPlaceholderMattersOnlyWhereItIsUsed(t *testing.T) {
	mustLoad(t, "broker.rack=${vault:rack}", "num.io.threads=${env:UNSET}", "--num-io-threads=2")
	if _, err := load(t, "authorizer.class.name=${env:UNSET}"); err == nil {
		t.Error("a safeguard was passed over")
	}
}

func TestAListenersOwnKeystoreTakesThePlaceOfTheInheritedPair(t *testing.T) {
	config := mustLoad(t, "listeners=SSL://127.0.0.1:1", "ssl.cert.file=c", "ssl.key.file=k", "ssl.ca.file=ca",
		"listener.name.ssl.ssl.keystore.location=store", "listener.name.ssl.ssl.truststore.location=trust")
	l := config.Listeners[0]
	if l.Files.Origin(tlsfile.Chain) != "ssl.keystore.location" || l.Files.Origin(tlsfile.Authorities) != "ssl.truststore.location" {
		t.Errorf("got %v", l.Files)
	}
	if l.ClientAuth != "required" {
		t.Errorf("ssl.ca.file no longer demands certificates: %s", l.ClientAuth)
	}
}

func TestOfSeveralDirectoriesTheOneWithTheLogIsServed(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	for _, c := range []struct{ marked, want string }{{second, "uses only " + second}, {first, "may each hold a log"}} {
		if err := os.WriteFile(filepath.Join(c.marked, logMarker), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := load(t, "log.dirs="+first+","+second)
		got := fmt.Sprint(err)
		if err == nil && config.Broker.Directory == second {
			got = fmt.Sprint(config.Warnings)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %q", got, c.want)
		}
	}
}

func TestNoSettingLooksLikeALink(t *testing.T) {
	for _, key := range allKeys(defaults().table()) {
		for _, text := range []string{"9092", "/var/lib"} {
			variable := variablePrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_")) + "=" + text
			if len(withoutLinks([]string{variable})) == 0 && !strings.HasSuffix(key+text, ".name/var/lib") {
				t.Errorf("%s is dropped", variable)
			}
		}
	}
}
