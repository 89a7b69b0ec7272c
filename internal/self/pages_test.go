package self

import "testing"

func TestOnlyPagesOfAFileAreDropped(t *testing.T) {
	const mappings = `00400000-00600000 r-xp 00000000 fe:00 1234    /usr/bin/initbox
00600000-00700000 r--p 00000000 00:00 0
`
	for pages, want := range map[span]bool{
		{0x400000, 0x5ff123}: true,
		{0x600000, 0x6ff123}: false,
		{0x400000, 0x600001}: false,
		{0x800000, 0x900000}: false,
	} {
		if got := pages.isMappedFromFile(mappings); got != want {
			t.Errorf("%x: %v", pages, got)
		}
	}
	if len(droppable()) == 0 {
		t.Error("no part of this binary can be dropped")
	}
}
