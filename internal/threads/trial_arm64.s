#include "textflag.h"

#define SYS_clone 220
#define SYS_exit 93

TEXT ·cloneAndExit(SB), NOSPLIT|NOFRAME, $0-16
	MOVD flags+0(FP), R0
	MOVD $0, R1
	MOVD $SYS_clone, R8
	SVC
	CBZ  R0, child
	MOVD R0, result+8(FP)
	RET

child:
	MOVD $SYS_exit, R8
	SVC
	JMP  child
