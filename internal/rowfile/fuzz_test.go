package rowfile

import (
	"reflect"
	"strings"
	"testing"

	"github.com/eddy/eddy/internal/value"
)

// FuzzImportFile checks that a file gives an error with its name or objects on rising
// lines, and that the rows which their type accepts come back the same from an export.
func FuzzImportFile(f *testing.F) {
	for i, text := range []string{
		"fullName,price,at,tags,ship.zip\nZoë,\"1,234.5\",1/31/2024 12:00 AM,\"[\"\"a\"\"]\",7\n",
		"\uFEFFsep=;\r\n Full Name ;PRICE;At;paid;big\r\nBo;1.234,5;31.01.2024;yes;9007199254740993\r\n",
		"Title\n\nat|count|extra|blob|rating\nWed, 31 Jan 2024 01:00:00 +0100|1 234|{}|AQ==|\n",
		"\xff\xfea\x00t\x00\n\x004\x005\x00", "at\tprice\n45322.5\t(1e3)\n",
		`[{"Full Name":"Zoë","price":"1.5","at":"2024-01-31T00:00:00Z","ship":{"zip":"1"}},{"extra":{"$a":[1]}}]`,
		`{"_id":"x","_creationTime":1,"big":{"$integer":"LAEAAAAAAAA="},"old":1}` + "\n{}",
	} {
		f.Add(text, uint8(i))
		f.Add(text, uint8(0))
	}
	rowType, _ := value.TypeOf(reflect.TypeFor[order]())
	id := value.String(value.NewID(1))
	options := []Options{
		{}, {Decimal: decimalComma, Dates: dayFirst}, {Unknown: keepUnknown, AllowEmpty: true}, {Encoding: "windows-1252", Unknown: dropUnknown},
		{Dates: excelDays, Format: "csv"}, {Dates: unixSeconds, Separator: "tab"}, {Format: "json", Columns: map[string]string{"a": "ship.zip", "b": ""}},
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		var export []string
		last := 1
		err := Read("f", strings.NewReader(text), rowType, options[int(choice)%len(options)], func(row value.JSON, line int) error {
			if _, ok := value.Parse([]byte(row)); !ok || !row.IsObject() || line < last || line > 1+len(text) {
				t.Fatalf("after line %d, line %d gave %s", last, line, row)
			}
			last = line
			row = row.Set(value.IDPath, id).Set(value.Path{"_creationTime"}, "1706659200000.5") // as the engine would
			if stored, err := rowType.Conform(row, value.Decoder{}); err == nil {
				export = append(export, string(stored))
			}
			return nil
		})
		if err != nil && !strings.HasPrefix(err.Error(), "f") {
			t.Fatalf("the error does not name the file: %v", err)
		}
		if len(export) == 0 {
			return
		}
		var again []string
		err = Read("f", strings.NewReader(strings.Join(export, "\n")), rowType, Options{}, func(row value.JSON, _ int) error {
			stored, err := rowType.Conform(row, value.Decoder{})
			again = append(again, string(stored))
			return err
		})
		if err != nil || !reflect.DeepEqual(again, export) {
			t.Fatalf("%s came back as %s: %v", export, again, err)
		}
	})
}
