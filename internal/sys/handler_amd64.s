#include "go_asm.h"
#include "textflag.h"

// handler.go says what this does. The kernel passes the signal in DI, siginfo in SI and ucontext in DX.

#define SYS_write 1
#define uc_sigmask 296

TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVL  DI, R8
	CMPL  record_code(SI), $0
	JGT   ours
	MOVL  ·ownPID(SB), AX
	CMPL  record_pid(SI), AX
	JNE   record

ours:
	LEAQ  ·delegates(SB), AX
	MOVQ  (AX)(R8*8), AX
	TESTQ AX, AX
	JEQ   record
	JMP   AX

record:
	JMP recorder<>(SB)

TEXT recorder<>(SB), NOSPLIT|NOFRAME, $0
	MOVL  ·inboxPipe(SB), DI
	MOVL  $record__size, DX
	MOVL  $SYS_write, AX
	SYSCALL
	TESTQ AX, AX
	JGT   done
	LEAQ  ·missed(SB), AX
	INCL  (AX)(R8*4)
	LEAQ  ·blank(SB), SI
	MOVL  $SYS_write, AX
	SYSCALL

done:
	RET

TEXT deafener<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·deafMask(SB), AX
	MOVQ AX, uc_sigmask(DX)
	JMP  recorder<>(SB)

TEXT ·entryPoints(SB), NOSPLIT, $0-16
	LEAQ handler<>(SB), AX
	MOVQ AX, handler+0(FP)
	LEAQ deafener<>(SB), AX
	MOVQ AX, deafener+8(FP)
	RET
