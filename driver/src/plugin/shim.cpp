// The part of the pass plugin that needs LLVM's C++ interface: a place in the pipeline, an option, and remarks.

#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Transforms/Utils/InjectTLIMappings.h"

using namespace llvm;

// Laid out as its namesake in mod.rs.
struct Text {
  const char *Start;
  size_t Length;

  StringRef str() const { return {Start, Length}; }
};

// Laid out as its namesake in stage.rs.
enum class Stage : uint8_t { Alone, BeforeLink, Link };

// Returns false if the target is not supported, and the module is untouched.
using Optimizer = bool (*)(Module *, const Text *Flags, size_t Count, Stage);
// Is told of a module that is built at a level at which conure does nothing.
using Idler = void (*)(Module *, const Text *Flags, size_t Count);
using Hider = void (*)(Module *, bool IsHidden);

namespace {

constexpr char Name[] = "conure";
// Named metadata by which link-time optimization sees that a module has been here.
constexpr char Visited[] = "conure.visited";

Optimizer Optimize;
Hider Hide;
Idler Idle;

cl::list<std::string> &flags() {
  static cl::list<std::string> Flags(Name, cl::desc("Options for conure, as `conure opt` takes them"));
  return Flags;
}

SmallVector<Text> flagTexts() {
  SmallVector<Text> Flags;
  for (const std::string &Flag : flags()) Flags.push_back({Flag.data(), Flag.size()});
  return Flags;
}

struct IdlePass : PassInfoMixin<IdlePass> {
  static StringRef name() { return "conure-idle"; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    SmallVector<Text> Flags = flagTexts();
    Idle(&M, Flags.data(), Flags.size());
    return PreservedAnalyses::all();
  }
};

struct ConurePass : PassInfoMixin<ConurePass> {
  ThinOrFullLTOPhase Phase = ThinOrFullLTOPhase::None;

  static StringRef name() { return Name; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &Analyses) {
    using LTO = ThinOrFullLTOPhase;
    bool IsVisited = M.getNamedMetadata(Visited);
    // Full LTO has vectorized the loops of a module that has not been here.
    if (IsVisited ? Phase != LTO::ThinLTOPostLink && Phase != LTO::FullLTOPostLink : Phase == LTO::FullLTOPostLink)
      return PreservedAnalyses::all();
    // Lists at each call its forms in the user's vector library, as LLVM does ahead of its vectorizer.
    createModuleToFunctionPassAdaptor(InjectTLIMappings()).run(M, Analyses);
    bool IsBeforeLink = Phase == LTO::ThinLTOPreLink || Phase == LTO::FullLTOPreLink;
    SmallVector<Text> Flags = flagTexts();
    if (!Optimize(&M, Flags.data(), Flags.size(), IsVisited ? Stage::Link : IsBeforeLink ? Stage::BeforeLink : Stage::Alone))
      return PreservedAnalyses::all();
    M.getOrInsertNamedMetadata(Visited);
    // What is known of the globals outlives a pass unless it is given up by name.
    return PreservedAnalyses::none().abandon<GlobalsAA>();
  }
};

// Keeps the passes between two of these away from the functions that need none of them.
template <bool IsHidden> struct HidePass : PassInfoMixin<HidePass<IsHidden>> {
  static StringRef name() { return IsHidden ? "conure-hide" : "conure-show"; }
  // No bisection may leave a function hidden from the back end.
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Hide(&M, IsHidden);
    return PreservedAnalyses::all();
  }
};

void registerCallbacks(PassBuilder &Builder) {
  Builder.registerOptimizerEarlyEPCallback([](ModulePassManager &Passes, OptimizationLevel Level,
                                              ThinOrFullLTOPhase Phase) {
    if (Level.getSpeedupLevel() < 2 || Level.isOptimizingForSize())
      return Passes.addPass(IdlePass());
    Passes.addPass(ConurePass{{}, Phase});
    Passes.addPass(RequireAnalysisPass<GlobalsAA, Module>());
    Passes.addPass(HidePass<true>());
  });
  Builder.registerOptimizerLastEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel, ThinOrFullLTOPhase) { Passes.addPass(HidePass<false>()); });
  Builder.registerFullLinkTimeOptimizationEarlyEPCallback([](ModulePassManager &Passes, OptimizationLevel Level) {
    if (Level.getSpeedupLevel() >= 2)
      Passes.addPass(ConurePass{{}, ThinOrFullLTOPhase::FullLTOPostLink});
  });
  Builder.registerFullLinkTimeOptimizationLastEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel) { Passes.addPass(HidePass<false>()); });
  Builder.registerPipelineParsingCallback(
      [](StringRef Asked, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (Asked == Name)
          Passes.addPass(ConurePass());
        else if (Asked == HidePass<true>::name())
          Passes.addPass(HidePass<true>());
        else if (Asked == HidePass<false>::name())
          Passes.addPass(HidePass<false>());
        else
          return false;
        return true;
      });
}

// A remark's file comes from a scope, so one is borrowed from the nearest instruction in that file.
DiagnosticLocation locate(Function &F, StringRef File, unsigned Line, unsigned Column) {
  const DILocation *Nearest = nullptr;
  auto Distance = [&](const DILocation *At) { return std::abs(long(At->getLine()) - long(Line)); };
  for (Instruction &I : instructions(F))
    if (const DILocation *At = I.getDebugLoc())
      if (File.ends_with(At->getFilename()) && (!Nearest || Distance(At) < Distance(Nearest)))
        Nearest = At;
  if (!Nearest)
    return F.getSubprogram();
  return DebugLoc(DILocation::get(F.getContext(), Line, Column, Nearest->getScope()));
}

} // namespace

extern "C" {

auto conure_connect(Optimizer GivenOptimizer, Hider GivenHider, Idler GivenIdler) -> void (*)(PassBuilder &) {
  Optimize = GivenOptimizer;
  Hide = GivenHider;
  Idle = GivenIdler;
  flags();
  return registerCallbacks;
}

void conure_remark(Module *M, Text FunctionName, Text File, unsigned Line, unsigned Column, bool IsOptimized,
                   Text Message) {
  LLVMContext &Context = M->getContext();
  Function *F = M->getFunction(FunctionName.str());
  bool IsWanted = Context.getLLVMRemarkStreamer() || Context.getDiagHandlerPtr()->isAnyRemarkEnabled(Name);
  if (!IsWanted || !F || F->empty())
    return;
  DiagnosticLocation At = locate(*F, File.str(), Line, Column);
  if (IsOptimized)
    Context.diagnose(OptimizationRemark(Name, "Optimized", At, &F->front()) << Message.str());
  else
    Context.diagnose(OptimizationRemarkMissed(Name, "LeftAlone", At, &F->front()) << Message.str());
}

void conure_error(Module *M, Text Message) { M->getContext().emitError(Twine("conure: ") + Message.str()); }
}
