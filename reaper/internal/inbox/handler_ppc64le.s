#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in R3, siginfo in R4 and ucontext in R5.

#define SYS_kill 37
#define SYS_exit_group 234
#define SIGCHLD 17
#define SI_TKILL -6
#define si_code 8
#define si_pid 16
#define uc_sigmask 40

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	XOR   R0, R0 // The assembler takes it to be zero.
	MOVWZ R3, R14
	MOVW  si_code(R4), R6
	CMP   R6, $0
	BGT   ours
	MOVW  ·ownPID(SB), R6
	MOVW  si_pid(R4), R7
	CMP   R6, R7
	BNE   block

ours:
	MOVD $·runtimeHandlers(SB), R6
	SLD  $3, R14, R7
	MOVD (R6)(R7), R12
	CMP  R12, $0
	BEQ  noHandler
	MOVD R12, CTR
	BR   (CTR)

noHandler:
	MOVW    si_code(R4), R6
	CMP     R6, $SI_TKILL
	BNE     block
	ADD     $128, R14, R3
	SYSCALL $SYS_exit_group

block:
	CMP   R14, $const_blockSignal
	BNE   other
	MOVD  ·takenAndBlockSignal(SB), R9
	MOVWZ ·maskedThreads(SB), R8
	ADD   $1, R8
	MOVW  R8, ·maskedThreads(SB)
	MOVD  $const_blockSignal, R4
	BR    raise

other:
	MOVD ·taken(SB), R9
	MOVD $·caught(SB), R6
	SLD  $2, R14, R7
	MOVD $1, R8
	MOVW R8, (R6)(R7)
	MOVD $SIGCHLD, R4

raise:
	MOVD    uc_sigmask(R5), R8
	OR      R9, R8
	MOVD    R8, uc_sigmask(R5)
	MOVW    ·ownPID(SB), R3
	SYSCALL $SYS_kill
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R6
	MOVD R6, ret+0(FP)
	RET
