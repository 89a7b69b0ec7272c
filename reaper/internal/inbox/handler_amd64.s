#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in DI, siginfo in SI and ucontext in DX.

#define SYS_kill 62
#define SYS_exit_group 231
#define SIGCHLD 17
#define SI_TKILL -6
#define si_code 8
#define si_pid 16
#define uc_sigmask 296

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVL DI, R8
	CMPL si_code(SI), $0
	JGT  ours
	MOVL ·ownPID(SB), AX
	CMPL si_pid(SI), AX
	JNE  block

ours:
	LEAQ  ·runtimeHandlers(SB), AX
	MOVQ  (AX)(R8*8), AX
	TESTQ AX, AX
	JEQ   noHandler
	JMP   AX

noHandler:
	CMPL si_code(SI), $SI_TKILL
	JNE  block
	LEAL 128(R8), DI
	MOVL $SYS_exit_group, AX
	SYSCALL

block:
	CMPL R8, $const_blockSignal
	JNE  other
	MOVQ ·takenAndBlockSignal(SB), CX
	INCL ·maskedThreads(SB)
	MOVL $const_blockSignal, SI
	JMP  raise

other:
	MOVQ ·taken(SB), CX
	LEAQ ·caught(SB), AX
	MOVL $1, (AX)(R8*4)
	MOVL $SIGCHLD, SI

raise:
	ORQ  CX, uc_sigmask(DX)
	MOVL ·ownPID(SB), DI
	MOVL $SYS_kill, AX
	SYSCALL
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
