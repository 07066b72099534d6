package host

import (
	"context"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/helpers"
	"github.com/weaviate/weaviate/adapters/repos/db/inverted"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/entities/additional"
	"github.com/weaviate/weaviate/entities/filters"
	"github.com/weaviate/weaviate/entities/models"
	"github.com/weaviate/weaviate/entities/modelsext"
	"github.com/weaviate/weaviate/entities/schema"
	"github.com/weaviate/weaviate/entities/searchparams"
	"github.com/weaviate/weaviate/entities/storobj"

	"github.com/droverdb/drover/entities/shard"
)

const (
	// searchHits is how many hits a question asks for.
	searchHits = 10
	// queryBytes is how much of a text goes into a search.
	queryBytes = 128
	// geoMeters is the range of a geo question.
	geoMeters = 10
)

// subject is the object that a question is about.
type subject struct {
	*storobj.Object
	// spelling is its id as the index of ids has it.
	spelling string
}

// search runs an index's question about an object. It returns false if the
// object gives that index nothing to look for. A search that fails finds nothing.
type search func(context.Context, subject) (shard.Answer, bool)

// searcher makes a search for each index of a loaded shard, by the index's name.
// Filters and keyword searches take the path of a client's.
type searcher struct {
	open     db.ShardLike
	class    *models.Class
	searches map[string]search
}

// searchesOf goes by the schema, as the host does when it loads a shard. Until then
// a shard keeps parts of a dropped index in memory, which its copy never has.
func searchesOf(open db.ShardLike, class *models.Class, x indexes) map[string]search {
	s := searcher{open: open, class: class, searches: map[string]search{}}
	for name, index := range x.vectors {
		if target, ok := strings.CutPrefix(name, vectorPrefix); ok && !modelsext.IsVectorIndexDropped(class.VectorConfig[target]) {
			s.searches[name] = nearest(index, target)
		}
	}
	s.filter("id", helpers.BucketFromPropNameLSM(filters.InternalPropID), func(o subject) (filters.Clause, bool) { return s.hasID(o), true })
	for name, at := range map[string]func(*storobj.Object) int64{
		filters.InternalPropCreationTimeUnix:   (*storobj.Object).CreationTimeUnix,
		filters.InternalPropLastUpdateTimeUnix: (*storobj.Object).LastUpdateTimeUnix,
	} {
		s.filter("filterable/"+name, helpers.BucketFromPropNameLSM(name), func(o subject) (filters.Clause, bool) {
			return s.clause(name, filters.OperatorEqual, filters.Value{Type: schema.DataTypeText, Value: strconv.FormatInt(at(o.Object), 10)}), true
		})
	}
	for _, property := range class.Properties {
		s.addValues(property)
		s.addNullAndLength(property)
		if name := geoPrefix + property.Name; x.vectors[name] != nil && inverted.HasFilterableIndex(property) {
			s.searches[name] = s.geo(property.Name)
		}
	}
	return s.searches
}

// add leaves out an index whose bucket this side lacks.
func (s searcher) add(name, bucket string, run search) {
	if s.open.Store().Bucket(bucket) != nil {
		s.searches[name] = run
	}
}

func (s searcher) filter(name, bucket string, about func(subject) (filters.Clause, bool)) {
	s.add(name, bucket, func(ctx context.Context, o subject) (shard.Answer, bool) {
		clause, ok := about(o)
		if !ok {
			return shard.Answer{}, false
		}
		// With the id, the answer is exact however many objects share the value.
		return s.find(ctx, o, filters.Clause{Operator: filters.OperatorAnd, Operands: []filters.Clause{clause, s.hasID(o)}}, nil), true
	})
}

func (s searcher) find(ctx context.Context, o subject, where filters.Clause, keywords *searchparams.KeywordRanking) shard.Answer {
	hits, _, err := s.open.ObjectSearch(ctx, searchHits, &filters.LocalFilter{Root: &where}, keywords, nil, nil, additional.Properties{NoProps: true}, nil)
	return shard.Answer{Found: err == nil && slices.ContainsFunc(hits, func(hit *storobj.Object) bool { return hit.ID() == o.ID() })}
}

func (s searcher) clause(path string, operator filters.Operator, value filters.Value) filters.Clause {
	return filters.Clause{Operator: operator, Value: &value, On: &filters.Path{Class: schema.ClassName(s.class.Class), Property: schema.PropertyName(path)}}
}

func (s searcher) hasID(o subject) filters.Clause {
	return s.clause(filters.InternalPropID, filters.OperatorEqual, filters.Value{Type: schema.DataTypeText, Value: o.spelling})
}

// addValues adds the indexes of a property's values.
func (s searcher) addValues(property *models.Property) {
	name := property.Name
	compare := func(operator filters.Operator) func(subject) (filters.Clause, bool) {
		return func(o subject) (filters.Clause, bool) {
			value, ok := filterValue(property.DataType, property.Tokenization, valueOf(o.Object, name))
			return s.clause(name, operator, value), ok
		}
	}
	if _, nested := schema.AsNested(property.DataType); nested {
		s.filter("filterable/"+name, helpers.BucketNestedFromPropNameLSM(name), func(o subject) (filters.Clause, bool) {
			return s.nestedClause(name, property.NestedProperties, valueOf(o.Object, name))
		})
		return
	}
	if schema.IsRefDataType(property.DataType) && inverted.HasFilterableIndex(property) {
		s.add("filterable/"+name, helpers.BucketFromPropNameLSM(name), s.reference(name))
		s.filter("count/"+name, helpers.BucketFromPropNameMetaCountLSM(name), func(o subject) (filters.Clause, bool) {
			return s.clause(name, filters.OperatorEqual, filters.Value{Type: schema.DataTypeInt, Value: lengthOf(valueOf(o.Object, name))}), true
		})
	} else if inverted.HasFilterableIndex(property) {
		s.filter("filterable/"+name, helpers.BucketFromPropNameLSM(name), compare(filters.OperatorEqual))
	}
	if inverted.HasRangeableIndex(property) {
		s.filter("rangeable/"+name, helpers.BucketRangeableFromPropNameLSM(name), compare(filters.OperatorGreaterThanEqual))
	}
	if inverted.HasSearchableIndex(property) {
		s.add("searchable/"+name, helpers.BucketSearchableFromPropNameLSM(name), func(ctx context.Context, o subject) (shard.Answer, bool) {
			text, _ := firstOf(valueOf(o.Object, name)).(string)
			if text == "" {
				return shard.Answer{}, false
			}
			return s.find(ctx, o, s.hasID(o), &searchparams.KeywordRanking{Type: "bm25", Properties: []string{name}, Query: firstWords(text, property.Tokenization)}), true
		})
	}
}

// addNullAndLength adds the indexes of a property's null state and length.
func (s searcher) addNullAndLength(property *models.Property) {
	if !inverted.HasAnyInvertedIndex(property) {
		return
	}
	name := property.Name
	s.filter("null/"+name, helpers.BucketFromPropNameNullLSM(name), func(o subject) (filters.Clause, bool) {
		return s.clause(name, filters.OperatorIsNull, filters.Value{Type: schema.DataTypeBoolean, Value: lengthOf(valueOf(o.Object, name)) == 0}), true
	})
	s.filter("length/"+name, helpers.BucketFromPropNameLengthLSM(name), func(o subject) (filters.Clause, bool) {
		return s.clause("len("+name+")", filters.OperatorEqual, filters.Value{Type: schema.DataTypeInt, Value: lengthOf(valueOf(o.Object, name))}), true
	})
}

// nestedClause filters on the first indexed value inside an object property.
func (s searcher) nestedClause(path string, properties []*models.NestedProperty, value any) (filters.Clause, bool) {
	fields, _ := firstOf(value).(map[string]any)
	for _, p := range properties {
		if clause, ok := s.nestedClause(path+"."+p.Name, p.NestedProperties, fields[p.Name]); ok {
			return clause, true
		}
		if leaf, ok := filterValue(p.DataType, p.Tokenization, fields[p.Name]); ok && schema.IsNestedFilterable(p) {
			return s.clause(path+"."+p.Name, filters.OperatorEqual, leaf), true
		}
	}
	return filters.Clause{}, false
}

// reference reads the index itself: a client's filter would first search the
// other collection, of which the destination may have nothing yet.
func (s searcher) reference(property string) search {
	return func(ctx context.Context, o subject) (shard.Answer, bool) {
		ref, ok := firstOf(valueOf(o.Object, property)).(*models.SingleRef)
		bucket, release := s.open.Store().AcquireBucketForRead(helpers.BucketFromPropNameLSM(property))
		if bucket == nil {
			return shard.Answer{}, ok
		}
		defer release()
		if !ok || bucket.Strategy() != lsmkv.StrategyRoaringSet {
			return shard.Answer{}, false
		}
		docIDs, free, err := bucket.RoaringSetGet(ctx, []byte(ref.Beacon))
		if err != nil {
			return shard.Answer{}, true
		}
		defer free()
		return shard.Answer{Found: docIDs.Contains(o.DocID)}, true
	}
}

// geo is content with any object at the place, since many may share it.
func (s searcher) geo(property string) search {
	return func(ctx context.Context, o subject) (shard.Answer, bool) {
		place, ok := valueOf(o.Object, property).(*models.GeoCoordinates)
		if !ok {
			return shard.Answer{}, false
		}
		where := s.clause(property, filters.OperatorWithinGeoRange,
			filters.Value{Type: schema.DataTypeGeoCoordinates, Value: filters.GeoRange{GeoCoordinates: place, Distance: geoMeters}})
		hits, _, _ := s.open.ObjectSearch(ctx, 1, &filters.LocalFilter{Root: &where}, nil, nil, nil, additional.Properties{NoProps: true}, nil)
		return shard.Answer{Approximate: true, Found: len(hits) > 0, Hits: len(hits)}, true
	}
}

// nearest searches a vector index for an object's own vector.
func nearest(index db.VectorIndex, target string) search {
	return func(ctx context.Context, o subject) (shard.Answer, bool) {
		if !belongsIn(o.Object, vectorPrefix+target) {
			return shard.Answer{}, false
		}
		answer := shard.Answer{Approximate: true}
		if !accepts(index, o.Object, target) {
			return answer, true
		}
		var docIDs []uint64
		var distances []float32
		if multi, ok := index.(db.VectorIndexMulti); ok && index.Multivector() {
			docIDs, distances, _ = multi.SearchByMultiVector(ctx, o.MultiVectors[target], searchHits, nil)
		} else {
			docIDs, distances, _ = index.SearchByVector(ctx, slices.Clone(vectorOf(o.Object, target)), searchHits, nil)
		}
		place := slices.Index(docIDs, o.DocID)
		answer.Found, answer.Hits = place >= 0, len(docIDs)
		if place = max(place, 0); place < len(distances) {
			// JSON has no NaN and no infinity.
			if distance := float64(distances[place]); !math.IsNaN(distance) && !math.IsInf(distance, 0) {
				answer.Distance = distances[place]
			}
		}
		return answer, true
	}
}

// valueOf returns a property as the host decodes it, or nil.
func valueOf(object *storobj.Object, property string) any {
	properties, _ := object.Properties().(map[string]any)
	return properties[property]
}

// firstOf returns a value, or an array's first element that is not empty.
func firstOf(value any) any {
	array := reflect.ValueOf(value)
	if array.Kind() != reflect.Slice {
		return value
	}
	for i := range array.Len() {
		if element := array.Index(i).Interface(); lengthOf(element) > 0 {
			return element
		}
	}
	return nil
}

// lengthOf is a text's or an array's length, 0 for no value, and otherwise 1.
func lengthOf(value any) int {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Invalid:
		return 0
	case reflect.String:
		return utf8.RuneCountInString(v.String())
	case reflect.Slice:
		return v.Len()
	default:
		return 1
	}
}

// filterValue returns what a filter must compare with to find a stored value.
func filterValue(dataType []string, tokenization string, value any) (filters.Value, bool) {
	primitive, _ := schema.AsPrimitive(dataType)
	if element, array := schema.IsArrayType(primitive); array {
		primitive = element
	}
	switch v := firstOf(value).(type) {
	case bool:
		return filters.Value{Type: primitive, Value: v}, primitive == schema.DataTypeBoolean
	case float64:
		if primitive == schema.DataTypeInt {
			return filters.Value{Type: primitive, Value: int(v)}, true
		}
		return filters.Value{Type: primitive, Value: v}, primitive == schema.DataTypeNumber
	case string:
		if primitive == schema.DataTypeDate {
			return filters.Value{Type: primitive, Value: v}, true
		}
		return filters.Value{Type: schema.DataTypeText, Value: firstWords(v, tokenization)}, v != "" && (primitive == schema.DataTypeText || primitive == schema.DataTypeUUID)
	}
	return filters.Value{}, false
}

// firstWords returns a text's first whole words.
func firstWords(text, tokenization string) string {
	if len(text) <= queryBytes || tokenization == models.PropertyTokenizationField {
		return text
	}
	// Scripts without spaces still have punctuation.
	for _, ends := range []func(rune) bool{unicode.IsSpace, unicode.IsPunct} {
		if end := strings.IndexFunc(text[queryBytes:], ends); end >= 0 {
			return text[:queryBytes+end]
		}
	}
	return text
}
