package release

// HostVersion is the release of Weaviate that Drover is built on. A test holds it to go.mod.
const HostVersion = "1.39.3"
