#include "textflag.h"

TEXT ·Call(SB), NOSPLIT|NOFRAME, $0-48
	MOVD trap+0(FP), R8
	MOVD a+8(FP), R0
	MOVD b+16(FP), R1
	MOVD c+24(FP), R2
	MOVD d+32(FP), R3
	MOVD $0, R4
	SVC
	MOVD R0, result+40(FP)
	RET
