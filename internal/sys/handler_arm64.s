#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in R0, siginfo in R1 and ucontext in R2.

#define SYS_write 64
#define uc_sigmask 40

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVWU R0, R9
	MOVW  record_code(R1), R10
	CMP   $0, R10
	BGT   ours
	MOVW  ·ownPID(SB), R10
	MOVW  record_pid(R1), R11
	CMP   R10, R11
	BNE   record

ours:
	MOVD  $·delegates(SB), R10
	MOVD  (R10)(R9<<3), R10
	CBZ   R10, record
	JMP   (R10)

record:
	JMP recorder<>(SB)

TEXT recorder<>(SB), NOSPLIT|NOFRAME, $0
	MOVW  ·inboxPipe(SB), R0
	MOVD  $record__size, R2
	MOVD  $SYS_write, R8
	SVC
	CMP   $0, R0
	BGT   done
	MOVD  $·missed(SB), R10
	MOVWU (R10)(R9<<2), R11
	ADD   $1, R11
	MOVW  R11, (R10)(R9<<2)
	MOVW  ·inboxPipe(SB), R0
	MOVD  $·blank(SB), R1
	SVC

done:
	RET

TEXT deafener<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·deafMask(SB), R10
	MOVD R10, uc_sigmask(R2)
	JMP  recorder<>(SB)

TEXT ·entryPoints(SB), NOSPLIT, $0-16
	MOVD $handler<>(SB), R9
	MOVD R9, handler+0(FP)
	MOVD $deafener<>(SB), R9
	MOVD R9, deafener+8(FP)
	RET
