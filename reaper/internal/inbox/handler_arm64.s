#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in R0, siginfo in R1 and ucontext in R2.

#define SYS_kill 129
#define SYS_exit_group 94
#define SIGCHLD 17
#define SI_TKILL -6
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
	CBZ  R10, noHandler
	JMP  (R10)

noHandler:
	MOVW si_code(R1), R10
	CMP  $SI_TKILL, R10
	BNE  block
	ADD  $128, R9, R0
	MOVD $SYS_exit_group, R8
	SVC

block:
	CMP   $const_blockSignal, R9
	BNE   other
	MOVD  ·takenAndBlockSignal(SB), R12
	MOVWU ·maskedThreads(SB), R11
	ADD   $1, R11
	MOVW  R11, ·maskedThreads(SB)
	MOVD  $const_blockSignal, R1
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
