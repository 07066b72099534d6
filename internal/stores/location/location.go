// Package location reads the setting that says where the stores are. It links
// no client of any store.
package location

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// maxStores bounds the stores of a node.
const maxStores = 64

var bucketPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,61}[A-Za-z0-9]$`)

// Location is a named store: a folder, or else a place in S3.
type Location struct {
	Name   string
	Folder string
	S3     S3
}

// S3 is a prefix in a bucket. What is empty comes from the environment.
type S3 struct {
	Bucket, Prefix   string
	Endpoint, Region string
	// PlainHTTP applies to an endpoint with no scheme.
	PlainHTTP bool
	// PathStyle is nil if the client is to choose.
	PathStyle *bool
	// Role says to ask the machine's or the pod's role for keys.
	Role bool
}

// Parse reads a list such as "vault=file:///mnt/vault,main=s3://bucket/prefix", or
// one with a store a line. Its errors repeat no address, since a wrong one may hold a secret.
func Parse(setting string) (locations []Location, _ error) {
	for item := range strings.FieldsFuncSeq(setting, func(r rune) bool { return strings.ContainsRune(",\r\n", r) }) {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, address, named := strings.Cut(item, "=")
		name, address = strings.TrimSpace(name), strings.TrimSpace(address)
		switch {
		case !named || fleet.CheckName("store", name) != nil:
			return nil, fault.Invalid.Errorf("store %d needs a name of letters, digits, dots, dashes and underscores, as in vault=file:///mnt/vault", len(locations)+1)
		case name == snapshot.Local:
			return nil, fault.Invalid.Errorf("store %s always exists: choose another name", name)
		case slices.ContainsFunc(locations, func(l Location) bool { return l.Name == name }):
			return nil, fault.Invalid.Errorf("store %s is listed twice", name)
		case len(locations) == maxStores:
			return nil, fault.Invalid.Errorf("there are more than %d stores", maxStores)
		}
		l, err := parseAddress(address)
		if err != nil {
			return nil, fault.Invalid.Errorf("store %s: %w", name, err)
		}
		l.Name = name
		// Each snapshot would be listed twice, and deleting one would delete both.
		if i := slices.IndexFunc(locations, l.samePlace); i >= 0 {
			return nil, fault.Invalid.Errorf("stores %s and %s are the same place", locations[i].Name, name)
		}
		locations = append(locations, l)
	}
	return locations, nil
}

func (l Location) samePlace(o Location) bool {
	return l.Folder == o.Folder && l.S3.Endpoint == o.S3.Endpoint && l.S3.Bucket == o.S3.Bucket && l.S3.Prefix == o.S3.Prefix
}

func parseAddress(address string) (l Location, _ error) {
	u, err := url.Parse(address)
	switch {
	case err != nil || strings.Contains(address, "#"):
		return l, errors.New("its address is not a URL such as file:///mnt/vault or s3://bucket/prefix")
	case strings.Contains(u.Path, "://") || strings.ContainsAny(address, `;"'`) || strings.ContainsFunc(address, func(r rune) bool { return !unicode.IsPrint(r) }):
		// Such an address would be taken for another folder or prefix than was meant.
		return l, errors.New("its address holds another address, a semicolon, a quote or a hidden character: put commas between stores, and write such a character as in a URL, such as %3B")
	case u.User != nil:
		return l, errors.New("its address holds credentials: put them in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case u.Scheme == "s3":
		l.S3, err = parseS3(u)
		return l, err
	case u.Scheme != "file":
		return l, errors.New("its address must start with file:// or s3://, which are the kinds of store that Drover has")
	case u.Host != "" || !path.IsAbs(u.Path) || path.Clean(u.Path) == "/" || u.RawQuery != "":
		return l, errors.New("a folder needs an absolute path and no options, as in file:///mnt/vault")
	}
	return Location{Folder: path.Clean(u.Path)}, nil
}

func parseS3(u *url.URL) (S3, error) {
	s := S3{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	if !bucketPattern.MatchString(s.Bucket) {
		return s, errors.New("it needs a bucket's name after s3://, and a server goes in ?endpoint=")
	}
	if s.Prefix == "." || s.Prefix != "" && !fs.ValidPath(s.Prefix) {
		return s, errors.New("its prefix has a part that is empty, or only dots")
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return s, errors.New("its options are not name=value pairs joined by &")
	}
	for _, option := range slices.Sorted(maps.Keys(options)) {
		value, valid := options.Get(option), len(options[option]) == 1
		flag, notFlag := strconv.ParseBool(value)
		switch option {
		case "endpoint":
			s.Endpoint = value
			if _, _, err := Endpoint(value, false); err != nil {
				return s, err
			}
		case "region":
			s.Region, valid = value, valid && fleet.CheckName("region", value) == nil
		case "use_path_style", "s3ForcePathStyle":
			s.PathStyle, valid = &flag, valid && notFlag == nil
		case "disable_https", "disableSSL":
			s.PlainHTTP, valid = flag, valid && notFlag == nil
		case "credentials":
			s.Role, valid = true, valid && value == "iam"
		default:
			return s, fmt.Errorf("it has an option %.16q: the options are endpoint, region, use_path_style, disable_https and credentials=iam", option)
		}
		if !valid {
			return s, fmt.Errorf("its option %s is given twice, or has a value that it cannot take", option)
		}
	}
	return s, nil
}

// Endpoint splits an S3 server's address, which need not have a scheme.
func Endpoint(address string, plainHTTP bool) (host string, secure bool, _ error) {
	switch {
	case strings.Contains(address, "://"):
	case plainHTTP:
		address = "http://" + address
	default:
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return "", false, errors.New("its endpoint must be like https://host:port, with no credentials and no path")
	}
	return u.Host, u.Scheme == "https", nil
}
