// Command compare is what make bench runs. It needs Linux.
package main

import "log"

func main() {
	log.SetFlags(0)
	log.Fatal("the comparisons need Linux, for epoll and for pinning to CPUs; bin/headgate bench runs here")
}
