package location_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/internal/stores/location"
)

func TestParse(t *testing.T) {
	got, err := location.Parse("vault=file:///mnt/my%20vault/, main=s3://bucket/a/b/?endpoint=http://127.0.0.1:9000&region=r&use_path_style=true,bare=s3://bucket")
	require.NoError(t, err)
	assert.Equal(t, []location.Location{
		{Name: "vault", Folder: "/mnt/my vault"},
		{Name: "main", S3: location.S3{Bucket: "bucket", Prefix: "a/b", Endpoint: "http://127.0.0.1:9000", Region: "r", PathStyle: new(true)}},
		{Name: "bare", S3: location.S3{Bucket: "bucket"}},
	}, got)
	got, err = location.Parse("")
	require.NoError(t, err)
	assert.Empty(t, got)
}

func TestEveryUsualFormGivesTheSameStores(t *testing.T) {
	want := []location.Location{{Name: "a", Folder: "/x"}, {Name: "b", S3: location.S3{Bucket: "bucket", Prefix: "p"}}}
	for _, setting := range []string{
		"a=file:///x\nb=s3://bucket/p\n", "a=file:///x,\r\n  b=s3://bucket/p,", "a=file:///x\rb=s3://bucket/p", "a = file:///x ,\tb = S3://bucket/p",
	} {
		got, err := location.Parse(setting)
		require.NoError(t, err, setting)
		assert.Equal(t, want, got, setting)
	}
}

func TestParseNamesTheMistakeAndNoSecret(t *testing.T) {
	for setting, want := range map[string]string{
		"file:///mnt":                                 "needs a name",
		"s3://id:hush@bucket?region=r":                "needs a name",
		"local=file:///mnt":                           "always exists",
		"a=file:///x,a=file:///y":                     "listed twice",
		"a=file:///x,b=file:///x/":                    "same place",
		"a=file://mnt/vault":                          "absolute path",
		"a=/mnt/vault":                                "file:// or s3://",
		"a=file:///x b=s3://id:hush@bucket":           "commas between stores",
		"a=s3://bucket/p;b=file:///x":                 "commas between stores",
		"a=file:///x;":                                "a semicolon",
		`a=file:///x"`:                                "a quote",
		"a=s3://bucket/p\u200b":                       "a hidden character",
		"a=azblob://container":                        "file:// or s3://",
		"a=gs://bucket":                               "file:// or s3://",
		"a=s3://id:hush@bucket":                       "holds credentials",
		"a=s3://id:hush/x@bucket":                     "not a URL",
		"a=s3://127.0.0.1:9000/bucket":                "?endpoint=",
		"a=s3://bucket/x/../y":                        "prefix",
		"a=s3://bucket?secret=hush":                   "the options are",
		"a=s3://bucket?credentials=hush":              "option credentials",
		"a=s3://bucket?use_path_style=maybe":          "option use_path_style",
		"a=s3://bucket?endpoint=http://u:hush@[::1]/": "no credentials",
	} {
		_, err := location.Parse(setting)
		require.ErrorContains(t, err, want, setting)
		assert.NotContains(t, err.Error(), "hush")
	}
}
