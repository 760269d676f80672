package kafka

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/process"
)

// The main classes behind Kafka's scripts, for Command and Run.
const (
	ACLs                 = "org.apache.kafka.tools.AclCommand"
	Configs              = "org.apache.kafka.tools.ConfigCommand"
	ConsoleConsumer      = "org.apache.kafka.tools.consumer.ConsoleConsumer"
	ConsoleProducer      = "org.apache.kafka.tools.ConsoleProducer"
	ConsoleShareConsumer = "org.apache.kafka.tools.consumer.ConsoleShareConsumer"
	ConsumerGroups       = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"
	ConsumerPerformance  = "org.apache.kafka.tools.ConsumerPerformance"
	DumpLogSegments      = "org.apache.kafka.tools.DumpLogSegments"
	GetOffsets           = "org.apache.kafka.tools.GetOffsetShell"
	ProducerPerformance  = "org.apache.kafka.tools.ProducerPerformance"
	Topics               = "org.apache.kafka.tools.TopicCommand"
)

// A Cmd is an exec.Cmd whose Start and Run make the child die with this process.
type Cmd struct{ *exec.Cmd }

// Start starts the program without waiting for it.
func (c *Cmd) Start() error { return process.Spawn(c.Cmd, nil) }

// Run starts the program and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Command prepares a Java program with Kafka's jars on its class path. The program is a main class, or the path of
// a .java file with no package line, which is compiled once and cached. Warnings go to its standard error.
func Command(ctx context.Context, program string, arguments ...string) (*Cmd, error) {
	i, err := install(ctx)
	if err != nil {
		return nil, err
	}
	classPath := i.classPath()
	if class, isSource := strings.CutSuffix(filepath.Base(program), ".java"); isSource {
		classes, err := i.compile(ctx, program)
		if err != nil {
			return nil, fmt.Errorf("compiling %s: %w", program, err)
		}
		// Last, because the class-data archive is valid only while the jars come first.
		program, classPath = class, classPath+string(os.PathListSeparator)+classes
	}
	arguments = slices.Concat(i.quickOptions(), []string{logLevel("warn"), "-cp", classPath, program}, arguments)
	return &Cmd{exec.CommandContext(ctx, i.java, arguments...)}, nil
}

// Run runs a program as Command prepares it and returns its standard output. An error quotes all its output.
func Run(ctx context.Context, program string, arguments ...string) (string, error) {
	command, err := Command(ctx, program, arguments...)
	if err != nil {
		return "", err
	}
	var output, diagnostics strings.Builder
	command.Stdout, command.Stderr = &output, &diagnostics
	if err := command.Run(); err != nil {
		return output.String(), fmt.Errorf("%s: %w\n%s%s", program, err, output.String(), diagnostics.String())
	}
	return output.String(), nil
}
