package figure

import "testing"

func TestFiguresAtTheEdgesOfTheirUnits(t *testing.T) {
	for _, pair := range [][2]string{
		{Count(0), "0"}, {Count(0.01), "<0.1"}, {Count(9.94), "9.9"}, {Count(9.96), "10"}, {Count(999.4), "999"}, {Count(999.6), "1.0k"}, {Count(34e6), "34M"},
		{Bytes(512), "512B"}, {Bytes(1000), "1.0K"}, {Bytes(1536 << 10), "1.5M"},
		{Seconds(0.00085), "850µs"}, {Seconds(0.0021), "2.1ms"}, {Seconds(0.9999), "1.0s"}, {Seconds(200), "3m20s"},
		{Age(59.9), "59s"}, {Age(7980), "2h13m"}, {Age(367200), "4d6h"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("got %s, want %s", pair[0], pair[1])
		}
	}
}
