package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-openapi/loads"
	"github.com/go-openapi/spec"
)

// routePromises lists every operation with its parameters, answers and JSON
// fields. What a request must have is one promise, so demanding more breaks it.
func routePromises(folder string) (promises []string, err error) {
	document, err := loads.Spec(filepath.Join(folder, "openapi-specs", "drover.yaml"))
	if err == nil {
		document, err = document.Expanded()
	}
	if err != nil {
		return nil, err
	}
	for method, paths := range document.Analyzer.Operations() {
		for path, operation := range paths {
			route := method + " " + document.BasePath() + path
			var required []string
			for _, p := range document.Analyzer.ParamsFor(method, path) {
				if p.Required {
					required = append(required, p.Name)
				}
				promises = append(promises, fmt.Sprintf("%s takes %s %s in its %s, by default %v", route, p.Type, p.Name, p.In, p.Default))
				promises = append(promises, schemaPromises(route+" takes body", p.Schema, true)...)
			}
			promises = append(promises, needs(route, required))
			for code, response := range operation.Responses.StatusCodeResponses {
				answer := fmt.Sprintf("%s answers %d", route, code)
				promises = append(append(promises, answer), schemaPromises(answer+" with body", response.Schema, false)...)
			}
			if response := operation.Responses.Default; response != nil {
				promises = append(promises, schemaPromises(route+" refuses with body", response.Schema, false)...)
			}
		}
	}
	return promises, nil
}

func schemaPromises(at string, schema *spec.Schema, isRequest bool) []string {
	if schema == nil {
		return nil
	}
	promises := []string{fmt.Sprintf("%s of type %v %s", at, schema.Type, schema.Format)}
	for _, value := range schema.Enum {
		promises = append(promises, fmt.Sprintf("%s that may be %v", at, value))
	}
	if isRequest {
		promises = append(promises, needs(at, schema.Required))
	} else {
		for _, name := range schema.Required {
			promises = append(promises, at+" that always has "+name)
		}
	}
	for name, property := range schema.Properties {
		promises = append(promises, schemaPromises(at+"."+name, &property, isRequest)...)
	}
	for _, part := range schema.AllOf {
		promises = append(promises, schemaPromises(at, &part, isRequest)...)
	}
	if schema.Items != nil {
		promises = append(promises, schemaPromises(at+"[]", schema.Items.Schema, isRequest)...)
	}
	return promises
}

func needs(what string, names []string) string {
	return fmt.Sprintf("%s needs just [%s]", what, strings.Join(slices.Sorted(slices.Values(names)), ", "))
}
