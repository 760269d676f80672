//go:build interop

package files

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// makeStores follows Kafka's guide to TLS. The broker's certificate names its host in the common name alone.
const makeStores = `
keytool() { command keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt -storepass store-secret "$@"; }
echo store-secret > store.password
echo key-secret > key.password
openssl req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.pem -subj /CN=authority
openssl x509 -in ca.pem -outform DER -out ca.der
mkdir hashed && cp ca.pem hashed && openssl rehash hashed

keytool -keystore keytool.p12 -genkeypair -alias own -keyalg RSA -dname CN=localhost
keytool -keystore keytool.p12 -certreq -alias own -file own.csr
openssl x509 -req -in own.csr -CA ca.pem -CAkey ca.key -out own.pem
keytool -keystore keytool.p12 -importcert -alias CARoot -file ca.pem
keytool -keystore keytool.p12 -importcert -alias own -file own.pem
keytool -keystore trust.p12 -importcert -alias CARoot -file ca.pem
keytool -keystore trust.jks -storetype JKS -importcert -alias CARoot -file ca.pem
keytool -importkeystore -srckeystore keytool.p12 -srcstorepass store-secret -srcalias own \
    -destkeystore keytool.jks -deststoretype JKS -destkeypass key-secret

openssl pkcs12 -in keytool.p12 -passin file:store.password -nocerts -nodes | openssl pkey -out own.key
export_store() { openssl pkcs12 -export -passout file:store.password "$@"; }
export_store -in own.pem -inkey own.key -certfile ca.pem -out openssl.p12
export_store -in own.pem -inkey own.key -legacy -out legacy.p12
export_store -in ca.pem -nokeys -out unmarked.p12
openssl pkcs12 -export -passout pass: -in own.pem -inkey own.key -out open.p12
openssl pkcs8 -topk8 -in own.key -passout file:key.password -out aes.key
openssl pkcs8 -topk8 -in own.key -passout file:key.password -v2 des3 -out des3.key
openssl pkcs8 -topk8 -in own.key -passout file:key.password -v1 PBE-SHA1-3DES -out pbes1.key
openssl rsa -in own.key -passout file:key.password -traditional -aes256 -out traditional.key
`

func TestStoresOfKeytoolAndOpenSSL(t *testing.T) {
	directory := t.TempDir()
	script := exec.CommandContext(t.Context(), "bash", "-ec", makeStores)
	script.Dir = directory
	if output, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v (keytool comes with the JDK, and openssl is a package)\n%s", err, output)
	}
	// flags turns "ca-file=ca.pem" into a flag with the file's whole path.
	flags := func(prefix, text string) (flags []string) {
		for word := range strings.FieldsSeq(text) {
			flags = append(flags, prefix+strings.Replace(word, "=", "="+directory+"/", 1))
		}
		return flags
	}
	const (
		pem           = "cert-file=own.pem key-file=own.key "
		storePassword = " keystore-password-file=store.password "
		keyPassword   = " key-password-file=key.password "
		trustPassword = " truststore-password-file=store.password "
	)

	for _, files := range []string{
		"keystore-location=keytool.p12" + storePassword + "truststore-location=trust.p12" + trustPassword,
		"keystore-location=keytool.p12" + storePassword + "truststore-location=keytool.p12" + trustPassword,
		"keystore-location=keytool.jks" + storePassword + keyPassword + "truststore-location=trust.jks" + trustPassword,
		"keystore-location=openssl.p12" + storePassword + "truststore-location=trust.jks",
		"keystore-location=legacy.p12" + storePassword + "ca-file=ca.der",
		"keystore-location=open.p12 ca-file=hashed",
		"cert-file=own.pem key-file=aes.key" + keyPassword + "ca-file=ca.pem",
		"cert-file=own.pem key-file=des3.key" + keyPassword + "ca-file=ca.pem",
		"cert-file=own.pem key-file=traditional.key" + keyPassword + "ca-file=ca.pem",
	} {
		t.Run(strings.Fields(files)[0], func(t *testing.T) {
			address := fmt.Sprint("localhost:", harness.FreePorts(t, 1))
			harness.Serve(t, append(flags("--ssl-", files), "--listeners=SSL://"+address, "--ssl-client-auth=required")...)
			wantRoundTrip(t, append(flags("--ssl-", files), "-b", address)...)
			wantRoundTrip(t, "-b", harness.Serve(t, append(flags("--upstream-ssl-", files), "--upstream="+address)...).Address())
		})
	}

	for files, cause := range map[string]string{
		"keystore-location=keytool.p12":                                     "needs a password",
		"keystore-location=keytool.p12 keystore-password-file=key.password": "does not open the store",
		"keystore-location=keytool.jks keystore-password-file=key.password": "does not open the store",
		"keystore-location=keytool.jks" + storePassword:                     "does not decrypt the key",
		"keystore-location=trust.p12" + storePassword:                       "holds no private key",
		"cert-file=own.pem key-file=pbes1.key" + keyPassword:                "openssl pkcs8 -topk8 -v2",
		pem + "truststore-location=unmarked.p12" + trustPassword:            "openssl pkcs12 -in", // Java finds nothing in it either.
	} {
		wantRefusal(t, harness.Run(t, append([]string{"config", "check", "--listeners=SSL://127.0.0.1:0"}, flags("--ssl-", files)...)...), cause)
	}

	t.Run("the same files for Java and kcat", func(t *testing.T) { useTheFilesOfRealClients(t, directory) })
}

func useTheFilesOfRealClients(t *testing.T, directory string) {
	const password = `a\b"c d;#`
	path := func(name string) string { return filepath.Join(directory, name) }
	stores := fmt.Sprintf("ssl.keystore.location=%s\nssl.keystore.password=store-secret\nssl.key.password=key-secret\n"+
		"ssl.truststore.location=%s\nssl.truststore.password=store-secret\n", path("keytool.jks"), path("trust.p12"))
	users := path("users.json")
	wantSuccess(t, harness.Command{Arguments: []string{"config", "add-user", "alice", "--sasl-users-file", users}, Stdin: password}.Run(t))
	address := fmt.Sprint("localhost:", harness.FreePorts(t, 1))
	harness.Start(t, harness.Options{Config: stores + "ssl.client.auth=required\nsasl.users.file=" + users + "\nlisteners=SASL_SSL://" + address})

	java := harness.WriteFile(t, "client.properties", stores+"security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"+jaas("plain.PlainLoginModule", "alice", password))
	wantRoundTrip(t, "-b", address, "--credentials-file", java)
	topics, err := kafka.Run(t.Context(), kafka.Topics, "--bootstrap-server", address, "--command-config", java, "--list")
	harness.Must(t, err)
	harness.ExpectText(t, topics, "t\n")

	kcat := harness.WriteFile(t, "kcat.conf", fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=sasl_ssl\nsasl.mechanisms=SCRAM-SHA-256\n"+
		"sasl.username=alice\nsasl.password=%s\nssl.ca.location=%s\nssl.keystore.location=%s\nssl.keystore.password=store-secret\n",
		address, password, path("ca.pem"), path("openssl.p12")))
	wantRoundTrip(t, "--credentials-file", kcat)
	records, err := exec.CommandContext(t.Context(), "kcat", "-F", kcat, "-C", "-t", "t", "-e").Output()
	harness.Must(t, err)
	harness.ExpectText(t, string(records), "a record\na record\n")
}
