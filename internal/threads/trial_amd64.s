#include "textflag.h"

#define SYS_clone 56
#define SYS_exit 60

TEXT ·cloneAndExit(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ  flags+0(FP), DI
	XORL  SI, SI
	MOVL  $SYS_clone, AX
	SYSCALL
	TESTQ AX, AX
	JEQ   child
	MOVQ  AX, result+8(FP)
	RET

child:
	XORL DI, DI
	MOVL $SYS_exit, AX
	SYSCALL
	JMP  child
