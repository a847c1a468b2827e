package models

import (
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"gorm.io/gorm/schema"

	"github.com/jackc/pgx/v5/pgtype"
)

// Column ties a column to its field, for the code that reads and writes too many records to go through GORM.
type Column[R any] struct {
	Name, SQLType string
	Use           Use
	Field         func(*R) any   // gives a pointer to scan into
	Argument      func([]*R) any // gives the values of some records, as SQLType or an array of it
	Convert       string         // SQL that turns the sent value, %s, into the stored one
}

// Use says how a column behaves when its row is written again. A field's tag "use" gives it.
type Use string

const (
	Fixed      Use = ""
	PrimaryKey Use = "key" // as GORM's tag says
	Changing   Use = "changing"
	Copied     Use = "copied" // changes with a part of another column, and exists only for queries to filter by
	Bulky      Use = "bulky"  // a payload that commands do not load: kept unless given anew, and cleared with the row's salt
)

// OperationColumns are those of Operation's fields, and the grantors, which the inbox is found by.
var OperationColumns = append(ColumnsOf[Operation]().Without("tool"),
	storedAs("tool", Fixed, "%s", func(o *Operation) any { return &o.Tool }, (*Operation).StoredTool),
	storedAs("grantors", Copied, "string_to_array(nullif(%s, ''), ' ')", func(o *Operation) any { return &o.Grantors },
		func(o *Operation) string { return strings.Join(o.Grantors, " ") }),
)

// ColumnsOf reads a record's columns from its fields, and names them as GORM does.
func ColumnsOf[R any]() Columns[R] { return columnsIn[R](reflect.TypeFor[R](), 0) }

func columnsIn[R any](part reflect.Type, offset uintptr) (columns Columns[R]) {
	for field := range part.Fields() {
		switch tag := field.Tag.Get("gorm"); {
		case tag == "-":
		case field.Anonymous:
			columns = append(columns, columnsIn[R](field.Type, offset+field.Offset)...)
		default:
			c := columnFor[R](field.Type, offset+field.Offset)
			name, named := strings.CutPrefix(tag, "column:")
			if !named {
				name = schema.NamingStrategy{}.ColumnName("", field.Name)
			}
			use, isJSON := strings.CutSuffix(field.Tag.Get("use"), "json")
			c.Name, c.Use = name, Use(strings.TrimSuffix(use, ","))
			if isJSON {
				c.Convert = "%s::json"
			} else if tag == "primaryKey" {
				c.Use = PrimaryKey
			}
			columns = append(columns, c)
		}
	}
	return columns
}

func columnFor[R any](field reflect.Type, offset uintptr) Column[R] {
	switch {
	case field.Kind() == reflect.String:
		return columnAt[R, string]("text", offset)
	case field == reflect.TypeFor[bool]():
		return columnAt[R, bool]("boolean", offset)
	case field == reflect.TypeFor[int]():
		return columnAt[R, int]("integer", offset)
	case field == reflect.TypeFor[int64]():
		return columnAt[R, int64]("bigint", offset)
	case field == reflect.TypeFor[[]byte]():
		return columnAt[R, []byte]("bytea", offset)
	case field == reflect.TypeFor[time.Time]():
		return columnAt[R, time.Time]("timestamptz", offset)
	case field == reflect.TypeFor[*time.Time]():
		return columnAt[R, *time.Time]("timestamptz", offset)
	}
	panic("no column can hold a " + field.String())
}

// columnAt reaches a field of type V by its offset, so that the path of a call uses no reflection.
func columnAt[R, V any](sqlType string, offset uintptr) Column[R] {
	at := func(record *R) *V { return (*V)(unsafe.Add(unsafe.Pointer(record), offset)) }
	return Column[R]{
		SQLType: sqlType, Convert: "%s", Field: func(record *R) any { return at(record) },
		Argument: argumentOf(func(record *R) V { return *at(record) }),
	}
}

// storedAs is a column whose field is sent as text in another form.
func storedAs[R any](name string, use Use, convert string, field func(*R) any, form func(*R) string) Column[R] {
	return Column[R]{Name: name, SQLType: "text", Use: use, Convert: convert, Field: field, Argument: argumentOf(form)}
}

func argumentOf[R, V any](value func(*R) V) func([]*R) any {
	return func(records []*R) any {
		values := make([]V, len(records))
		for i, record := range records {
			values[i] = value(record)
		}
		return Argument(values)
	}
}

// Argument is one column of a statement's rows: a single value for one row, and otherwise an array.
func Argument[V any](values []V) any {
	if len(values) == 1 {
		return values[0]
	}
	return pgtype.FlatArray[V](values) // which pgx encodes without reflection
}

type Columns[R any] []Column[R]

func (cs Columns[R]) Without(names ...string) Columns[R] {
	return slices.DeleteFunc(slices.Clone(cs), func(c Column[R]) bool { return slices.Contains(names, c.Name) })
}

// List names the columns as SQL does, each after a prefix such as "o.".
func (cs Columns[R]) List(prefix string) string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = prefix + c.Name
	}
	return strings.Join(names, ", ")
}

// Fields gives where in a record to scan the columns.
func (cs Columns[R]) Fields(record *R) []any {
	fields := make([]any, len(cs))
	for i, c := range cs {
		fields[i] = c.Field(record)
	}
	return fields
}
