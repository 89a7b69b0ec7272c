#include "textflag.h"

#define SYS_clone 120
#define SYS_exit 1

TEXT ·cloneAndExit(SB), NOSPLIT|NOFRAME, $0-16
	MOVD    flags+0(FP), R3
	MOVD    $0, R4
	SYSCALL $SYS_clone
	BVC     succeeded
	NEG     R3, R3 // Here the kernel sets a flag, and returns the errno as it is.

succeeded:
	CMP  R3, $0
	BEQ  child
	MOVD R3, result+8(FP)
	RET

child:
	SYSCALL $SYS_exit
	BR      child
