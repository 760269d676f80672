package settings

import (
	"os"
	"strings"
	"testing"
)

func TestAPrefixReachesItsListenerWhateverTheOthersAreCalled(t *testing.T) {
	for _, c := range []struct{ first, second, input, want string }{
		{"SASL", "OTHER", "listener.name.sasl.ssl.ca.file=ca", "SASL"},
		{"SASL", "OTHER", "HEADGATE_LISTENER_NAME_SASL_SSL_CA_FILE=ca", "SASL"},
		{"SASL", "SASL_SSL", "HEADGATE_LISTENER_NAME_SASL_SSL_SSL_CA_FILE=ca", "SASL_SSL"},
		{"IN", "IN_SSL", "--set=listener.name.in.ssl.ca.file=ca", "IN"},
		{"IN", "IN_SSL", "HEADGATE_LISTENER_NAME_IN_SSL_CA_FILE=ca", "IN"},
		{"IN", "IN_SSL", "listener.name.IN_SSL.ssl.ca.file=ca", "IN_SSL"},
		{"A-B", "A_B", "listener.name.a-b.ssl.ca.file=ca", "A-B"},
		{"A-B", "A_B", "listener.name.a_b.ssl.ca.file=ca", "A_B"},
		{"A-B", "OTHER", "HEADGATE_LISTENER_NAME_A_B_SSL_CA_FILE=ca", "A-B"},
	} {
		config := mustLoad(t, "ssl.cert.file=c", "ssl.key.file=k", c.input,
			"listeners="+c.first+"://127.0.0.1:1,"+c.second+"://127.0.0.1:2",
			"listener.security.protocol.map="+c.first+":SSL,"+c.second+":SSL")
		for _, l := range config.Listeners {
			if (l.ClientAuth == "required") != (l.Name == c.want) {
				t.Errorf("%s: listener %s has ssl.client.auth=%s", c.input, l.Name, l.ClientAuth)
			}
		}
	}
}

func TestASecuritySettingThatReachesNothingStopsTheStart(t *testing.T) {
	for input, want := range map[string]string{
		"listeners.name.sasl.ssl.truststore.location=a.jks":   "listener.name.NAME.ssl.truststore.location",
		"HEADGATE_LISTENER_NAME_SASL_SSL_CIPHER_SUITES=a":     "cannot be honoured",
		"listener.name.sasl.ssl.client.auht=required":         "did you mean listener.name.sasl.ssl.client.auth?",
		"listeners.name.sasl.ssl.client.auth=required":        "listener.name.NAME.ssl.client.auth",
		"Listener.Name.sasl.deny.apis=DeleteTopics":           "listener.name.NAME.deny.apis",
		"HEADGATE_LISTENER_SASL_SSL_CA_FILE=ca":               "listener.name.NAME.ssl.ca.file",
		"listener.name.sasl.gssapi.sasl.enabled.mechanisms=a": "listener.name.NAME.sasl.enabled.mechanisms",
	} {
		_, err := load(t, "listeners=SASL://127.0.0.1:1", "listener.security.protocol.map=SASL:SSL", "ssl.cert.file=c", "ssl.key.file=k", input)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestAKeyInPlaceOfItsPathIsRefusedAndNotRepeated(t *testing.T) {
	const key = "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----"
	for _, input := range []string{"HEADGATE_SSL_KEY_FILE=" + key, "--set=listener.name.plaintext.ssl.key.file=" + key, `--ssl-key-file="` + key, "\n" + key} {
		if _, err := load(t, input); err == nil || !strings.Contains(err.Error(), "PEM") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.30s: got %v", input, err)
		}
	}
}

func TestSuperUsersThatMeanNobodyOrEverybodyAreNamed(t *testing.T) {
	const control = "listeners=PLAINTEXT://127.0.0.1:1,C://0.0.0.0:2|listener.security.protocol.map=C:PLAINTEXT|control.plane.listener.name=C|"
	for inputs, want := range map[string]string{
		"super.users=User:a":                   "no effect without policy.file or control.plane.listener.name",
		control + "super.users=User:a":         "does not authenticate",
		control + "super.users=User:ANONYMOUS": "anyone who reaches",
	} {
		if warnings := mustLoad(t, strings.Split(inputs, "|")...).Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%s: got %q, want %q", inputs, warnings, want)
		}
	}
}

func TestAFileCaughtEmptyDoesNotTurnClientCertificatesOff(t *testing.T) {
	running := mustLoad(t, "--listeners=SSL://127.0.0.1:1", "--ssl-cert-file=c", "--ssl-key-file=k", "ssl.ca.file=ca")
	if err := os.Truncate(running.sources.File, 0); err != nil {
		t.Fatal(err)
	}
	if _, err := running.Reload(); err == nil || !strings.Contains(err.Error(), "no setting") {
		t.Errorf("got %v", err)
	}
}
