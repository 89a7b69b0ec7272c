#include "textflag.h"

TEXT ·Call(SB), NOSPLIT|NOFRAME, $0-48
	MOVD trap+0(FP), R1
	MOVD a+8(FP), R2
	MOVD b+16(FP), R3
	MOVD c+24(FP), R4
	MOVD d+32(FP), R5
	MOVD $0, R6
	SYSCALL
	MOVD R2, result+40(FP)
	RET
