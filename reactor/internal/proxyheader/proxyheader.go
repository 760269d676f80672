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

// Parse returns the length of the header that data starts with, or 0 if more
// bytes are needed. The source is invalid when the header names no client, as
// in a balancer's health check.
func Parse(data []byte) (source netip.AddrPort, length int, err error) {
	switch {
	case couldStart(data, binaryPrefix):
		return parseBinary(data)
	case couldStart(data, textPrefix):
		return parseText(data)
	}
	return source, 0, errors.New("this listener expects a PROXY protocol header first, and got none")
}

func couldStart(data []byte, prefix string) bool {
	n := min(len(data), len(prefix))
	return string(data[:n]) == prefix[:n]
}

func parseText(data []byte) (source netip.AddrPort, length int, err error) {
	line, _, complete := bytes.Cut(data[:min(len(data), maxTextBytes)], []byte("\r\n"))
	if !complete {
		if len(data) >= maxTextBytes {
			return source, 0, fmt.Errorf("the PROXY header does not end within %d bytes", maxTextBytes)
		}
		return source, 0, nil
	}
	fields := strings.Split(string(line), " ")
	if fields[1] == "UNKNOWN" {
		return source, len(line) + 2, nil
	}
	if len(fields) == 6 {
		address, addressErr := netip.ParseAddr(fields[2])
		port, portErr := strconv.ParseUint(fields[4], 10, 16)
		familyAgrees := fields[1] == "TCP4" && address.Is4() || fields[1] == "TCP6" && address.Is6()
		if addressErr == nil && portErr == nil && familyAgrees && address.Zone() == "" {
			return netip.AddrPortFrom(address.Unmap(), uint16(port)), len(line) + 2, nil
		}
	}
	return source, 0, fmt.Errorf("malformed PROXY header %q", line)
}

func parseBinary(data []byte) (source netip.AddrPort, length int, err error) {
	const local, proxied, tcp4, tcp6 = 0x20, 0x21, 0x11, 0x21
	if len(data) < fixedBytes {
		return source, 0, nil
	}
	command, family := data[12], data[13]
	length = fixedBytes + int(binary.BigEndian.Uint16(data[14:]))
	switch {
	case command != local && command != proxied:
		return source, 0, fmt.Errorf("the PROXY header has unknown version and command %#x", command)
	case length > MaxBytes:
		return source, 0, fmt.Errorf("the PROXY header of %d bytes is above the limit of %d", length, MaxBytes)
	case len(data) < length:
		return source, 0, nil
	case command == local || family != tcp4 && family != tcp6:
		return source, length, nil
	}
	width, body := 4, data[fixedBytes:length]
	if family == tcp6 {
		width = 16
	}
	if len(body) < 2*width+4 {
		return source, 0, errors.New("the PROXY header is too short for its addresses")
	}
	address, _ := netip.AddrFromSlice(body[:width])
	return netip.AddrPortFrom(address.Unmap(), binary.BigEndian.Uint16(body[2*width:])), length, nil
}
