#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in R2, siginfo in R3 and ucontext in R4.

#define SYS_write 4
#define uc_sigmask 384

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVWZ  R2, R7
	MOVW   record_code(R3), R8
	CMPBGT R8, $0, ours
	MOVW   ·ownPID(SB), R8
	MOVW   record_pid(R3), R9
	CMPBNE R8, R9, record

ours:
	MOVD   $·delegates(SB), R8
	SLD    $3, R7, R9
	MOVD   (R8)(R9*1), R8
	CMPBEQ R8, $0, record
	BR     (R8)

record:
	JMP recorder<>(SB)

TEXT recorder<>(SB), NOSPLIT|NOFRAME, $0
	MOVW   ·inboxPipe(SB), R2
	MOVD   $record__size, R4
	MOVD   $SYS_write, R1
	SYSCALL
	CMPBGT R2, $0, done
	MOVD   $·missed(SB), R8
	SLD    $2, R7, R9
	MOVWZ  (R8)(R9*1), R7
	ADD    $1, R7
	MOVW   R7, (R8)(R9*1)
	MOVW   ·inboxPipe(SB), R2
	MOVD   $·blank(SB), R3
	MOVD   $SYS_write, R1
	SYSCALL

done:
	RET

TEXT deafener<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·deafMask(SB), R8
	MOVD R8, uc_sigmask(R4)
	JMP  recorder<>(SB)

TEXT ·entryPoints(SB), NOSPLIT, $0-16
	MOVD $handler<>(SB), R7
	MOVD R7, handler+0(FP)
	MOVD $deafener<>(SB), R7
	MOVD R7, deafener+8(FP)
	RET
