package main

import (
	"errors"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// goPromises lists what programs can use of the importable packages. It stands
// in for apidiff, which counts a type that has moved to another package as a
// break, although an alias keeps every program compiling.
func goPromises(release, checkout string) (before, after []string, err error) {
	released, releasedErr := importable(release)
	present, presentErr := importable(checkout)
	names := typeNames{}
	for _, p := range present {
		for _, name := range p.Scope().Names() {
			if alias, ok := p.Scope().Lookup(name).Type().(*types.Alias); ok && alias.Obj().Pkg() == p && alias.Obj().Name() == name {
				if target, ok := types.Unalias(alias).(*types.Named); ok && (target.TypeArgs().Len() == 0 || alias.TypeParams().Len() > 0) {
					names[qualified(alias.Obj())] = qualified(target.Obj())
				}
			}
		}
	}
	return names.promises(released), names.promises(present), errors.Join(releasedErr, presentErr)
}

// importable passes over type errors: the release is read against the checkout's
// dependencies, which its function bodies may not fit. An error in a declaration
// shows as a broken promise.
func importable(folder string) (found []*types.Package, err error) {
	loaded, err := packages.Load(&packages.Config{Dir: folder, Mode: packages.NeedName | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax}, "./...")
	for _, p := range loaded {
		if p.Name != "main" && !strings.Contains(p.PkgPath+"/", "/internal/") {
			found = append(found, p.Types)
		}
	}
	return found, err
}

func qualified(object types.Object) string {
	if object.Pkg() == nil {
		return object.Name()
	}
	return object.Pkg().Path() + "." + object.Name()
}

// typeNames maps each alias of the checkout to the type that it stands for, so
// that both sides write a renamed type alike.
type typeNames map[string]string

func (n typeNames) promises(all []*types.Package) (promises []string) {
	for _, p := range all {
		for _, name := range p.Scope().Names() {
			if object := p.Scope().Lookup(name); object.Exported() {
				for _, fact := range n.facts(object) {
					promises = append(promises, qualified(object)+" "+fact)
				}
			}
		}
	}
	return promises
}

func (n typeNames) facts(object types.Object) []string {
	switch object := object.(type) {
	case *types.TypeName:
		return n.typeFacts(object.Type())
	case *types.Const:
		if object.Name() == "HostVersion" { // It says which Weaviate is linked in, and so changes with that.
			return []string{"is a constant " + n.write(object.Type())}
		}
		return []string{"is a constant " + n.write(object.Type()), "is " + object.Val().ExactString()}
	case *types.Var:
		return []string{"is a variable " + n.write(object.Type())}
	default:
		return []string{"is " + n.write(object.Type())}
	}
}

func (n typeNames) typeFacts(t types.Type) (facts []string) {
	t = types.Unalias(t)
	if types.Comparable(t) {
		facts = append(facts, "is comparable")
	}
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if method.Obj().Exported() {
				facts = append(facts, fmt.Sprintf("has method %s %s, on a value: %t", method.Obj().Name(), n.write(method.Type()), receiver == t))
			}
		}
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		return append(append(facts, "is a struct"), n.fieldFacts(under)...)
	case *types.Interface:
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name())
		}
		slices.Sort(methods)
		return append(facts, "is implemented with just "+strings.Join(methods, ", "))
	default:
		return append(facts, "is "+n.write(under))
	}
}

func (n typeNames) fieldFacts(s *types.Struct) (facts []string) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if !field.Exported() {
			continue
		}
		facts = append(facts, fmt.Sprintf("has field %s %s", field.Name(), n.write(field.Type())))
		if key, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ","); key != "" {
			facts = append(facts, fmt.Sprintf("writes field %s to JSON as %s", field.Name(), key))
		}
	}
	return facts
}

// write spells a type without what a caller cannot depend on: the names of
// parameters and type parameters, and which alias was used.
func (n typeNames) write(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		name := qualified(t.Obj())
		if target, ok := n[name]; ok {
			name = target
		}
		for argument := range t.TypeArgs().Types() {
			name += "[" + n.write(argument) + "]"
		}
		return name
	case *types.TypeParam:
		return fmt.Sprintf("T%d %s", t.Index(), types.Unalias(t.Constraint()))
	case *types.Pointer:
		return "*" + n.write(t.Elem())
	case *types.Slice:
		return "[]" + n.write(t.Elem())
	case *types.Map:
		return "map[" + n.write(t.Key()) + "]" + n.write(t.Elem())
	case *types.Signature:
		dots := map[bool]string{true: "..."}[t.Variadic()]
		return fmt.Sprintf("func(%s%s) (%s)", n.writeAll(t.Params()), dots, n.writeAll(t.Results()))
	default:
		return t.String()
	}
}

func (n typeNames) writeAll(tuple *types.Tuple) string {
	var written []string
	for v := range tuple.Variables() {
		written = append(written, n.write(v.Type()))
	}
	return strings.Join(written, ", ")
}
