#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in R3, siginfo in R4 and ucontext in R5.

#define SYS_write 4
#define uc_sigmask 40

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	XOR   R0, R0 // The assembler takes it to be zero.
	MOVWZ R3, R14
	MOVW  record_code(R4), R6
	CMP   R6, $0
	BGT   ours
	MOVW  ·ownPID(SB), R6
	MOVW  record_pid(R4), R7
	CMP   R6, R7
	BNE   record

ours:
	MOVD  $·delegates(SB), R6
	SLD   $3, R14, R7
	MOVD  (R6)(R7), R12
	CMP   R12, $0
	BEQ   record
	MOVD  R12, CTR
	BR    (CTR)

record:
	JMP recorder<>(SB)

TEXT recorder<>(SB), NOSPLIT|NOFRAME, $0
	MOVW  ·inboxPipe(SB), R3
	MOVD  $record__size, R5
	SYSCALL $SYS_write
	BVC   done
	MOVD  $·missed(SB), R6
	SLD   $2, R14, R7
	MOVWZ (R6)(R7), R8
	ADD   $1, R8
	MOVW  R8, (R6)(R7)
	MOVW  ·inboxPipe(SB), R3
	MOVD  $·blank(SB), R4
	MOVD  $record__size, R5
	SYSCALL $SYS_write

done:
	RET

TEXT deafener<>(SB), NOSPLIT|NOFRAME, $0
	MOVD ·deafMask(SB), R6
	MOVD R6, uc_sigmask(R5)
	JMP  recorder<>(SB)

TEXT ·entryPoints(SB), NOSPLIT, $0-16
	MOVD $handler<>(SB), R6
	MOVD R6, handler+0(FP)
	MOVD $deafener<>(SB), R6
	MOVD R6, deafener+8(FP)
	RET
