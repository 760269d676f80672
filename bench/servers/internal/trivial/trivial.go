// Package trivial is the handler and the command line that the benchmark's servers share, so that they differ only
// in their network layer. The handler answers every frame with one fixed Produce response.
package trivial

import (
	"encoding/binary"
	_ "expvar" // the harness reads the count of allocations
	"flag"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof" // and takes profiles

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/frames"
)

// Response is what follows the correlation id in every reply.
var Response = canned.ProduceResponse()

// Main parses the flags and calls serve, which returns only if it fails.
func Main(serve func(address string) error) {
	address := flag.String("listen", "127.0.0.1:9092", "host:port to serve")
	debugAddress := flag.String("debug", "", "host:port for expvar and pprof")
	flag.Parse()
	if *debugAddress != "" {
		listener, err := net.Listen("tcp", *debugAddress)
		if err != nil {
			log.Fatal(err)
		}
		go func() { log.Fatal(http.Serve(listener, nil)) }()
	}
	log.Fatal(serve(*address))
}

// CorrelationID returns the id in the head of a request.
func CorrelationID(head []byte) []byte { return head[4:8] }

// AppendReplies appends a reply, with its length prefix, for each frame that ends in data.
func AppendReplies(output []byte, cutter *frames.Cutter, data []byte) []byte {
	for len(data) > 0 {
		var whole bool
		data, whole = cutter.Next(data)
		if whole {
			output = binary.BigEndian.AppendUint32(output, uint32(4+len(Response)))
			output = append(append(output, CorrelationID(cutter.Head())...), Response...)
		}
	}
	return output
}
