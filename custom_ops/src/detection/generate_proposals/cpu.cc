// Anchors are decoded as they are visited, best first, and the visit ends with the last proposal.
#include "detection/generate_proposals/op.h"
#include "detection/nms/survivors.h"
#include "detection/ranking/candidates.h"

namespace gf::generate_proposals {
namespace {

struct Proposal {
  float box[4], score;
};

std::vector<Proposal> propose(const GenerateProposals& op, const nms::Problem& problem,
                              Candidates candidates) {
  std::vector<Proposal> kept;
  nms::Survivors<Box> survivors(problem);
  while (!candidates.empty() && static_cast<int32_t>(kept.size()) < problem.max_detections) {
    const int32_t index = index_of(candidates.pop());
    Proposal proposal{{}, op.scores[index]};
    if (!op.decode(index, proposal.box)) continue;
    if (op.suppresses() && !survivors.admit(problem, Box::load(proposal.box, 4, problem.margin))) continue;
    kept.push_back(proposal);
  }
  if (kept.empty()) kept.push_back({});
  return kept;
}

const Registration<GenerateProposals> registration;

}  // namespace

void GenerateProposals::run(CpuCall& call) {
  float* ranked_scores = call.scratch<float>(images * anchor_count);
  SortKey* storage = call.scratch<SortKey>(images * anchor_count);
  const nms::Problem ranking = problem(ranked_scores, nullptr);
  std::vector<std::vector<Proposal>> kept(images);
  call.parallel_for(images, int64_t{64} * anchor_count, [&](int32_t image) {
    vectorised([&] {
      for (int32_t i = image * anchor_count, end = i + anchor_count; i < end; ++i)
        ranked_scores[i] = score_to_rank(i);
      kept[image] =
          propose(*this, ranking, Candidates(ranking.rows, image, storage, Candidates::Visit::kAll));
    });
  });

  int64_t found = 0;
  for (const auto& own : kept) found += own.size();
  allocate_outputs(call, found);
  for (int32_t image = 0, position = 0; image < images; ++image) {
    counts[image] = kept[image].size();
    for (const Proposal& proposal : kept[image]) write(position++, proposal.box, proposal.score);
  }
}

}  // namespace gf::generate_proposals
