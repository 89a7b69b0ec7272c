#include "textflag.h"

TEXT ·Call(SB), NOSPLIT|NOFRAME, $0-48
	MOVD    trap+0(FP), R9
	MOVD    a+8(FP), R3
	MOVD    b+16(FP), R4
	MOVD    c+24(FP), R5
	MOVD    d+32(FP), R6
	MOVD    $0, R7
	SYSCALL R9
	BVC     done
	NEG     R3, R3 // Here the kernel sets a flag, and returns the errno as it is.

done:
	MOVD R3, result+40(FP)
	RET
