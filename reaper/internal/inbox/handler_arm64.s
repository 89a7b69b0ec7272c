#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in R0, siginfo in R1 and ucontext in R2.

#define SYS_kill 129
#define SIGCHLD 17
#define si_code 8
#define si_pid 16
#define uc_sigmask 40

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVWU R0, R9
	MOVW  si_code(R1), R10
	CMP   $0, R10
	BGT   ours
	MOVW  ·ownPID(SB), R10
	MOVW  si_pid(R1), R11
	CMP   R10, R11
	BNE   block

ours:
	MOVD $·runtimeHandlers(SB), R10
	MOVD (R10)(R9<<3), R10
	CBZ  R10, block
	JMP  (R10)

block:
	CMP   $const_baton, R9
	BNE   other
	MOVD  ·takenAndBaton(SB), R12
	MOVWU ·blockingThreads(SB), R11
	ADD   $1, R11
	MOVW  R11, ·blockingThreads(SB)
	MOVD  $const_baton, R1
	JMP   raise

other:
	MOVD ·taken(SB), R12
	MOVD $·caught(SB), R10
	MOVD $1, R11
	MOVW R11, (R10)(R9<<2)
	MOVD $SIGCHLD, R1

raise:
	MOVD uc_sigmask(R2), R11
	ORR  R12, R11
	MOVD R11, uc_sigmask(R2)
	MOVW ·ownPID(SB), R0
	MOVD $SYS_kill, R8
	SVC
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R9
	MOVD R9, ret+0(FP)
	RET
