# What go-swagger writes. The server is its own, less what Drover does not use: a
# main package, a listener, URL builders and a type for each status. The payloads
# and the client come from ./templates, at a tenth of the usual size.
layout:
  application:
    - {name: builder, source: "asset:serverBuilder", target: "{{ joinFilePath .Target .ServerPackage .Package }}", file_name: drover_api.go}
    - {name: payloads, source: tools/generate/templates/payloads.gotmpl, target: "{{ joinFilePath .Target .ModelPackage }}", file_name: payload.go}
    - {name: calls, source: tools/generate/templates/calls.gotmpl, target: adapters/clients, file_name: calls_generated.go}
  operations:
    - {name: parameters, source: "asset:serverParameter", target: "{{ joinFilePath .Target .ServerPackage .Package }}", file_name: "{{ snakize (pascalize .Name) }}_parameters.go"}
    - {name: handler, source: "asset:serverOperation", target: "{{ joinFilePath .Target .ServerPackage .Package }}", file_name: "{{ snakize (pascalize .Name) }}.go"}
