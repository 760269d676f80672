// This program drives the Go library that its first argument names. The doc.go above testdata gives the other
// arguments and the output.
package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"os"
	"strings"
	"time"
)

type settings struct {
	addresses      []string
	topic          string
	tls            *tls.Config // nil without TLS and a login
	user, password string
}

// Each library starts its consumer, and returns a function that produces one record without waiting for the outcome.
var libraries = map[string]func(settings) (produce func(number []byte)){
	"franz-go": startFranz, "sarama": startSarama, "kafka-go": startKafkaGo,
}

func main() {
	s := settings{addresses: strings.Split(os.Args[2], ","), topic: os.Args[3], user: os.Getenv("SASL_USER"), password: os.Getenv("SASL_PASSWORD")}
	if path := os.Getenv("CA_FILE"); path != "" {
		authority, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		s.tls = &tls.Config{RootCAs: x509.NewCertPool()}
		s.tls.RootCAs.AppendCertsFromPEM(authority)
	}
	report("started")
	produce := libraries[os.Args[1]](s)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		produce([]byte(lines.Text()))
	}
}

func report(format string, arguments ...any) {
	fmt.Println(strings.ReplaceAll(fmt.Sprintf(format, arguments...), "\n", " "))
}

func reportPlace(number []byte, partition int32, offset int64) {
	report("acknowledged %s %d %d", number, partition, offset)
}

func reportOutcome(number []byte, err error) {
	if err != nil {
		report("failed %s %v", number, err)
	} else {
		report("acknowledged %s", number)
	}
}

// insist calls until there is no error.
func insist[Result any](call func() (Result, error)) Result {
	for {
		result, err := call()
		if err == nil {
			return result
		}
		report("error %v", err)
		time.Sleep(time.Second)
	}
}
