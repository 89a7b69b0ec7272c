#include "textflag.h"

#define SYS_clone 120
#define SYS_exit 1

TEXT ·cloneAndExit(SB), NOSPLIT|NOFRAME, $0-16
	MOVD   $0, R2 // Here the stack comes before the flags.
	MOVD   flags+0(FP), R3
	MOVD   $SYS_clone, R1
	SYSCALL
	CMPBEQ R2, $0, child
	MOVD   R2, result+8(FP)
	RET

child:
	MOVD $SYS_exit, R1
	SYSCALL
	BR   child
