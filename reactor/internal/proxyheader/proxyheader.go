// Package proxyheader reads the header of the PROXY protocol, versions 1 and
// 2, by which a load balancer names the client that it stands in for. It works
// on the bytes received so far, because a loop cannot block in a reader.
package proxyheader

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

const (
	textPrefix   = "PROXY "
	binaryPrefix = "\r\n\r\n\x00\r\nQUIT\n"
	maxTextBytes = 107 // by the specification
	fixedBytes   = 16  // of a version 2 header, before the addresses

	// MaxBytes limits a version 2 header with its extensions.
	MaxBytes = 4096
)

// Ends are the two ends of the client's connection to the balancer. They are
// invalid when the header names no client, as in a balancer's health check.
type Ends struct {
	Source, Destination netip.AddrPort
}

// Parse returns the length of the header that data starts with, or 0 if more
// bytes are needed.
func Parse(data []byte) (ends Ends, length int, err error) {
	switch {
	case couldStart(data, binaryPrefix):
		return parseBinary(data)
	case couldStart(data, textPrefix):
		return parseText(data)
	}
	return ends, 0, errors.New("this listener expects a PROXY protocol header first, and got none")
}

func couldStart(data []byte, prefix string) bool {
	n := min(len(data), len(prefix))
	return string(data[:n]) == prefix[:n]
}

func parseText(data []byte) (ends Ends, length int, err error) {
	line, _, complete := bytes.Cut(data[:min(len(data), maxTextBytes)], []byte("\r\n"))
	if !complete {
		if len(data) >= maxTextBytes {
			return ends, 0, fmt.Errorf("the PROXY header does not end within %d bytes", maxTextBytes)
		}
		return ends, 0, nil
	}
	fields := strings.Split(string(line), " ")
	if fields[1] == "UNKNOWN" {
		return ends, len(line) + 2, nil
	}
	if len(fields) == 6 {
		named := Ends{textEnd(fields[1], fields[2], fields[4]), textEnd(fields[1], fields[3], fields[5])}
		if named.Source.IsValid() && named.Destination.IsValid() {
			return named, len(line) + 2, nil
		}
	}
	return ends, 0, fmt.Errorf("malformed PROXY header %q", line)
}

// textEnd returns an invalid value unless the fields are well formed and agree.
func textEnd(family, addressText, portText string) netip.AddrPort {
	address, addressErr := netip.ParseAddr(addressText)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	familyAgrees := family == "TCP4" && address.Is4() || family == "TCP6" && address.Is6()
	if addressErr != nil || portErr != nil || !familyAgrees || address.Zone() != "" {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}

func parseBinary(data []byte) (ends Ends, length int, err error) {
	const local, proxied, tcp4, tcp6 = 0x20, 0x21, 0x11, 0x21
	if len(data) < fixedBytes {
		return ends, 0, nil
	}
	command, family := data[12], data[13]
	length = fixedBytes + int(binary.BigEndian.Uint16(data[14:]))
	switch {
	case command != local && command != proxied:
		return ends, 0, fmt.Errorf("the PROXY header has unknown version and command %#x", command)
	case length > MaxBytes:
		return ends, 0, fmt.Errorf("the PROXY header of %d bytes is above the limit of %d", length, MaxBytes)
	case len(data) < length:
		return ends, 0, nil
	case command == local || family != tcp4 && family != tcp6:
		return ends, length, nil
	}
	width, body := 4, data[fixedBytes:length]
	if family == tcp6 {
		width = 16
	}
	if len(body) < 2*width+4 {
		return ends, 0, errors.New("the PROXY header is too short for its addresses")
	}
	end := func(i int) netip.AddrPort {
		address, _ := netip.AddrFromSlice(body[i*width:][:width])
		return netip.AddrPortFrom(address.Unmap(), binary.BigEndian.Uint16(body[2*width+2*i:]))
	}
	return Ends{end(0), end(1)}, length, nil
}
