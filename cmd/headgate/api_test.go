package main

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// promisedAPI has a line for each exported name of each package that another module can import.
const promisedAPI = "testdata/api.txt"

var update = flag.Bool("update", false, "add new exported names to "+promisedAPI)

// risingConstants are listed without their values, which follow Kafka.
var risingConstants = []string{"wire.MaxAPIKey"}

// foreignTypes maps the packages of other modules that may show in the API to the folders in which they may. The
// promise lasts only as long as theirs does.
var foreignTypes = map[string][]string{
	"github.com/twmb/franz-go/pkg/kmsg":              {"wire", "handlers/policy"},
	"github.com/rs/zerolog":                          {"handlers"},
	"github.com/prometheus/client_golang/prometheus": {"handlers"},
}

func TestExportedAPIKeepsItsPromise(t *testing.T) {
	listing, err := os.ReadFile(promisedAPI)
	if err != nil {
		t.Fatal(err)
	}
	promised := linesOf(listing)
	var exported []string
	for _, pkg := range importablePackages(t) {
		exported = append(exported, describePackage(t, pkg)...)
	}
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("promised, but removed or changed: %s", line)
		}
	}
	for _, line := range exported {
		if !slices.Contains(promised, line) {
			if promised = append(promised, line); !*update {
				t.Errorf("exported, but not listed (unexport it, or promise it for good with -update): %s", line)
			}
		}
	}
	if *update { // only adds, so that it cannot hide a break
		slices.Sort(promised)
		if err := os.WriteFile(promisedAPI, []byte(strings.Join(promised, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func linesOf(text []byte) []string {
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func goList(t *testing.T, format string, arguments ...string) []string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", append([]string{"list", "-f", format}, arguments...)...)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return linesOf(output)
}

// importablePackages reads the compiler's export data.
func importablePackages(t *testing.T) (packages []*types.Package) {
	paths := slices.DeleteFunc(goList(t, `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, module+"..."), isInternal)
	files := map[string]string{}
	for _, entry := range goList(t, "{{.ImportPath}}={{.Export}}", append([]string{"-export"}, paths...)...) {
		path, file, _ := strings.Cut(entry, "=")
		files[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range paths {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return packages
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

// A describer turns one package into lines. They leave out what may change freely: the names of parameters, and the
// values of untyped constants, which are defaults, limits and Java's class names.
type describer struct {
	t     *testing.T
	pkg   *types.Package
	path  string // within the module
	lines []string
}

func describePackage(t *testing.T, pkg *types.Package) []string {
	d := &describer{t: t, pkg: pkg, path: strings.TrimPrefix(pkg.Path(), module)}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			kind := d.typeOf(object.Type())
			if !strings.HasPrefix(kind, "untyped") && !slices.Contains(risingConstants, d.path+"."+name) {
				kind += " = " + object.Val().ExactString()
			}
			d.add("%s: const %s", name, kind)
		case *types.Var:
			d.add("%s: var %s", name, d.typeOf(object.Type()))
		case *types.Func:
			d.add("%s: %s", name, d.typeOf(object.Type()))
		case *types.TypeName:
			d.addType(name, object.Type())
		}
	}
	return d.lines
}

func (d *describer) add(format string, arguments ...any) {
	d.lines = append(d.lines, d.path+"."+fmt.Sprintf(format, arguments...))
}

func (d *describer) addType(name string, declared types.Type) {
	named, isDefined := declared.(*types.Named)
	if !isDefined {
		d.add("%s: type = %s", name, d.typeOf(types.Unalias(declared)))
		return
	}
	parameters := d.typeParameters(named.TypeParams())
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		d.add("%s: type%s struct", name, parameters)
		for field := range underlying.Fields() {
			if field.Embedded() {
				d.add("%s.%s: embedded %s", name, field.Name(), d.typeOf(field.Type()))
			} else if field.Exported() {
				d.add("%s.%s: field %s", name, field.Name(), d.typeOf(field.Type()))
			}
		}
	case *types.Interface: // on one line, because one more method breaks whoever implements it
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name()+strings.TrimPrefix(d.typeOf(method.Type()), "func"))
		}
		d.add("%s: type%s interface { %s }", name, parameters, strings.Join(methods, "; "))
	default:
		d.add("%s: type%s %s", name, parameters, d.typeOf(underlying))
	}
	for method := range named.Methods() {
		if method.Exported() {
			receiver := "value"
			if _, isPointer := method.Signature().Recv().Type().(*types.Pointer); isPointer {
				receiver = "pointer"
			}
			d.add("%s.%s: %s method%s", name, method.Name(), receiver, strings.TrimPrefix(d.typeOf(method.Type()), "func"))
		}
	}
}

func (d *describer) typeOf(typ types.Type) string {
	signature, isFunction := typ.(*types.Signature)
	if !isFunction {
		return types.TypeString(typ, d.qualify)
	}
	parameters, results := d.typesOf(signature.Params()), d.typesOf(signature.Results())
	if last := len(parameters) - 1; signature.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	returned := strings.Join(results, ", ")
	if len(results) > 1 {
		returned = "(" + returned + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("func%s(%s) %s", d.typeParameters(signature.TypeParams()), strings.Join(parameters, ", "), returned))
}

func (d *describer) typesOf(tuple *types.Tuple) (described []string) {
	for variable := range tuple.Variables() {
		described = append(described, d.typeOf(variable.Type()))
	}
	return described
}

func (d *describer) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var described []string
	for parameter := range list.TypeParams() {
		described = append(described, parameter.Obj().Name()+" "+d.typeOf(parameter.Constraint()))
	}
	return "[" + strings.Join(described, ", ") + "]"
}

// qualify also refuses a package that must not show in the API.
func (d *describer) qualify(other *types.Package) string {
	if other == d.pkg {
		return ""
	}
	host, _, _ := strings.Cut(other.Path(), "/")
	within := func(folder string) bool { return strings.HasPrefix(d.path+"/", folder+"/") }
	foreign := strings.Contains(host, ".") && !strings.HasPrefix(other.Path(), module)
	if isInternal(other.Path()) || foreign && !slices.ContainsFunc(foreignTypes[other.Path()], within) {
		d.t.Errorf("the API of %s shows a type of %s", d.path, other.Path())
	}
	return other.Name()
}
