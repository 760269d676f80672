package kafka

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/bench/internal/process"
)

// Version is the release of Apache Kafka that this package runs.
const Version = "4.4.0"

const (
	copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
	javaPackage      = "openjdk-17-jdk-headless"
)

var (
	//go:embed pom.xml
	projectFile []byte
	//go:embed Training.java
	trainingProgram []byte
)

// An installation is Kafka's jars in the cache, and the Java that runs them.
type installation struct {
	java      string
	directory string
	archive   string // class-data archive; it fits one build of the JVM only
}

// Install fills the cache if need be. Start, Command and Run call it; calling it first keeps the download, which
// can take minutes, out of their deadlines. The cache is headgate in the user's cache directory.
func Install(ctx context.Context) error {
	_, err := install(ctx)
	return err
}

func install(ctx context.Context) (*installation, error) {
	java, err := process.Find("java", javaPackage)
	if err != nil {
		return nil, err
	}
	build, err := os.Stat(java)
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("no place for Kafka's jars: %w", err)
	}
	directory := filepath.Join(cache, "headgate", "kafka-"+Version+"-"+digest(projectFile))
	archive := filepath.Join(directory, digest(fmt.Append(nil, java, build.ModTime().Unix()))+".jsa")
	i := &installation{java: java, directory: directory, archive: archive}
	if err := ensure(i.jars(), func(path string) error { return i.download(ctx, path) }); err != nil {
		return nil, fmt.Errorf("fetching Kafka %s: %w", Version, err)
	}
	if err := ensure(i.archive, func(path string) error { return i.train(ctx, path) }); err != nil {
		return nil, fmt.Errorf("building the class-data archive: %w", err)
	}
	return i, nil
}

func (i *installation) jars() string      { return filepath.Join(i.directory, "jars") }
func (i *installation) classPath() string { return filepath.Join(i.jars(), "*") }

// quickOptions make a JVM cheap to start, at the price of its top speed.
func (i *installation) quickOptions() []string {
	return append(quickOptionsWithoutArchive(), "-XX:SharedArchiveFile="+i.archive)
}

func quickOptionsWithoutArchive() []string {
	// The JVM's own warnings would go to standard output, among a tool's results.
	return []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m", "-Xmx1g", "-Xlog:disable"}
}

// tunedOptions are those of Kafka's own start scripts.
func tunedOptions() []string {
	return []string{
		"-server", "-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
		"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15",
		"-Djava.awt.headless=true",
	}
}

func (i *installation) download(ctx context.Context, jars string) error {
	maven, err := process.Find("mvn", "maven")
	if err != nil {
		return err
	}
	project := filepath.Join(i.directory, "pom.xml")
	if err := os.WriteFile(project, projectFile, 0o600); err != nil {
		return err
	}
	return runQuietly(exec.CommandContext(ctx, maven, "--batch-mode", "--quiet", "--file", project,
		"-Dkafka.version="+Version, "-DoutputDirectory="+jars, copyDependencies))
}

func (i *installation) train(ctx context.Context, archive string) error {
	cluster, err := newCluster(i, Config{Nodes: 1})
	if err != nil {
		return err
	}
	defer cluster.Close()
	node := cluster.Node(1)
	program := filepath.Join(cluster.directory, "Training.java")
	if err := errors.Join(node.prepare(ctx), os.WriteFile(program, trainingProgram, 0o600)); err != nil {
		return err
	}
	arguments := append(quickOptionsWithoutArchive(), "-XX:ArchiveClassesAtExit="+archive, logLevel("error"),
		"-cp", i.classPath(), program, node.propertiesPath(), node.Address(plaintextListener))
	return runQuietly(exec.CommandContext(ctx, i.java, arguments...))
}

// compile returns the directory that holds the classes of a single-file program.
func (i *installation) compile(ctx context.Context, sourcePath string) (string, error) {
	source, err := os.ReadFile(sourcePath)
	if err != nil {
		return "", err
	}
	classes := filepath.Join(i.directory, "programs", digest(source))
	return classes, ensure(classes, func(path string) error {
		compiler := []string{"-cp", i.classPath(), "com.sun.tools.javac.Main", "-proc:none", "-d", path, sourcePath}
		return runQuietly(exec.CommandContext(ctx, i.java, slices.Concat(i.quickOptions(), compiler)...))
	})
}

// ensure builds path unless it exists. Test binaries run side by side, so building takes a file lock, and the
// result is renamed into place so that an interrupted build is never mistaken for a whole one.
func ensure(path string, build func(temporaryPath string) error) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }() // releases the lock
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", lock.Name(), err)
	}
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	temporaryPath := path + ".partial"
	if err := os.RemoveAll(temporaryPath); err != nil {
		return err
	}
	if err := build(temporaryPath); err != nil {
		return err
	}
	return os.Rename(temporaryPath, path)
}

// runQuietly shows a command's output only if it fails.
func runQuietly(command *exec.Cmd) error {
	var output strings.Builder
	command.Stdout, command.Stderr = &output, &output
	if err := (&Cmd{command}).Run(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(command.Path), err, output.String())
	}
	return nil
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return fmt.Sprintf("%x", sum[:6])
}

func logLevel(level string) string { return "-Dorg.slf4j.simpleLogger.defaultLogLevel=" + level }
