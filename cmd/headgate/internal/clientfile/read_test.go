package clientfile

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
)

const (
	plainModule = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
	javaLogin   = "sasl.mechanism=PLAIN\n" + plainModule + `username="alice" password="hunter2";` + "\n"
)

func TestWhatAFileAsksFor(t *testing.T) {
	const login = `"alice" with PLAIN`
	for content, want := range map[string]string{
		"mechanism=PLAIN\nusername=alice\npassword=hunter2\n":                       "unstated " + login,
		"\ufeffmechanism = scram-sha-256\r\nusername = alice\r\npassword = hunter2": `unstated "alice" with SCRAM-SHA-256`,
		"sasl.mechanisms=PLAIN\nsasl.username=alice\nsasl.password=hunter2":         "unstated " + login,
		"security.protocol=sasl_ssl\nacks=all\n" + javaLogin:                        "required " + login,
		"security.protocol=SASL_PLAINTEXT\nssl.truststore.location=t\n" + javaLogin: "forbidden " + login,
		"security.protocol=SSL\n" + javaLogin:                                       "required no login",
		"ssl.ca.location=probe":                                                     "required no login",
		"ssl.truststore.location=t":                                                 "required no login",

		"username=alice\npassword=hunter2\n":                                   "a login needs",
		"mechanism=PLAIN\nusername=alice\nhunter2\n":                           "a login needs",
		"security.protocol=SASL_SSL":                                           "a login needs",
		"hunter2":                                                              "holds no client setting",
		"mechanism=GSSAPI\nusername=alice\npassword=hunter2\n":                 `"GSSAPI" is not one of PLAIN`,
		"security.protocol=\"SASL_SSL\"\n" + javaLogin:                         "security.protocol must be",
		"security.protocl=SASL_SSL\n" + javaLogin:                              "did you mean security.protocol?",
		"SECURITY_PROTOCOL=SASL_SSL\n" + javaLogin:                             "did you mean security.protocol?",
		"producer.security.protocol=SASL_SSL\n" + javaLogin:                    "without prefixes",
		"security.protocol=SSL\nssl.crl.location=crl.pem":                      "cannot honour ssl.crl.location",
		"ssl.key.location=-----BEGIN PRIVATE KEY----- hunter2":                 "not its content",
		"sasl.mechanism=PLAIN\n" + plainModule + `password="hunter2;`:          "want one module",
		"sasl.mechanism=PLAIN\n" + plainModule + "tokenauth=true username=a;":  "delegation token",
		`sasl.jaas.config=a.OAuthBearerLoginModule required secret="hunter2";`: "only PlainLoginModule",
		"mechanism=PLAIN\nusername=alice\npassword=${env:PASSWORD}":            "cannot resolve",
	} {
		file, err := parse([]byte(content))
		got := fmt.Sprint(err)
		if err == nil {
			got = [...]string{"unstated", "required", "forbidden"}[file.Encryption] + " no login"
		}
		if err == nil && file.Credentials != nil {
			got = strings.Replace(got, "no login", file.Credentials.String(), 1)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %s, want %s and no password", content, got, want)
		}
	}
}

func TestJAASOptions(t *testing.T) {
	for text, want := range map[string]string{
		`password="a b;c='d'";`:           `a b;c='d'`,
		`password = 'a"b' username=u ;`:   `a"b`,
		`password=plain-text`:             "plain-text",
		`password="a\\b\"c\$d\te";`:       "a\\b\"c$d\te",
		`username="password=x"password=y`: "y",
	} {
		if options, err := parseJAAS("ScramLoginModule required " + text); err != nil || options["password"] != want {
			t.Errorf("%s: got %q, %v", text, options, err)
		}
	}
}

func TestAContradictionAboutTLSIsRefused(t *testing.T) {
	for _, c := range [][2]Encryption{{Required, Forbidden}, {Forbidden, Required}} {
		if security, err := (File{Options: Options{Encryption: c[0]}}).Secure(Options{Encryption: c[1]}); err == nil {
			t.Errorf("%v: got %+v", c, security)
		}
	}
}

func TestAFileCanDemandTLS13(t *testing.T) {
	file, _ := parse([]byte("security.protocol=SSL\nssl.enabled.protocols=TLSv1.3"))
	if security, err := file.Secure(Options{}); err != nil || security.TLS.MinVersion != tls.VersionTLS13 {
		t.Errorf("got %+v, %v", security, err)
	}
}

func TestSchemes(t *testing.T) {
	for list, want := range map[string]string{
		"a:1,[::1]:2":                      "a:1,[::1]:2 {false false}",
		"PLAINTEXT://a:1, INTERNAL://b:2":  "a:1, b:2 {false false}",
		"1=ssl://a:1,2=b:2":                "1=a:1,2=b:2 {true false}",
		"SASL_SSL://a:1 SASL_SSL://b:2":    "a:1 b:2 {true true}",
		"kafka+ssl://a:1,EXTERNAL_TLS://b": "a:1,b {true false}",
	} {
		if addresses, schemes, err := CutSchemes(list); err != nil || fmt.Sprint(addresses, " ", schemes) != want {
			t.Errorf("%s: got %s %v, %v", list, addresses, schemes, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("security.protocol=SASL_SSL\n" + javaLogin))
	f.Add([]byte("security.protocol=ssl\nsasl.password=a\\u\nssl.ca.pem=x"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if strings.Contains(string(content), "${") { // A placeholder can name any file.
			return
		}
		file, err := parse(append(content, "\n\nsecurity.protocol=SASL_SSL\n"...))
		if err == nil && (file.Encryption != Required || file.Credentials == nil) {
			t.Errorf("got %+v", file)
		}
	})
}
