"""The operators of Paddle 1.8, 2.6 and 3.3 that have no rule, and why. A name may have a `*`."""

from graphferry.exporter.lowering.rules import by_name

_BY_REASON = {
    "it is a step of training": (
        "adadelta adagrad adam adamax adamw add_n_array alloc_float_status asgd average_accumulates *_bwd "
        "*_bwd_* check_finite_and_unscale clear_float_status coalesce_tensor decayed_adagrad dgc* "
        "distributed_fused_lamb* dpsgd ftrl fused_adam fused_batch_norm_act fused_bn_add_activation "
        "fused_dconv_drelu_dbn get_float_status *_grad *_grad_add *_grad_add_to lamb lars_momentum "
        "merged_adam merged_momentum momentum nadam pow2_decay_with_linear_warmup proximal_* radam rmsprop "
        "rprop seed sgd tensor_to_array update_loss_scaling"
    ),
    "it needs the ground truth, for a loss or a metric": (
        "auc cal_aux_loss center_loss chunk_eval class_center_sample detection_map generate_mask_labels "
        "generate_proposal_labels linear_chain_crf margin_cross_entropy mean_iou mine_hard_examples nce "
        "positive_negative_pair precision_recall retinanet_target_assign rpn_target_assign sample_logits "
        "sigmoid_focal_loss target_assign warprnnt yolo_loss yolov3_loss"
    ),
    "it talks to other processes": (
        "all_gather all_reduce all_to_all allreduce alltoall barrier broadcast c_all* c_broadcast c_comm_* "
        "c_concat c_gen_* c_reduce* c_scatter c_softmax_* c_split checkpoint_notify dist_concat "
        "distributed_lookup_table distributed_push_sparse fake_init fetch_barrier global_gather "
        "global_scatter *listen_and_serv lookup_sparse_table merge_ids mp_allreduce_sum p_recv* p_send* "
        "partial_allgather partial_recv partial_send prefetch pull_* push_dense recv recv_save recv_v2 "
        "reduce reduce_scatter ref_by_trainer_id send send_and_recv send_barrier send_v2 split_byref "
        "split_ids sync_comm_stream"
    ),
    "it routes tokens between experts on GPUs": (
        "assign_pos build_src_rank_and_local_expert_id expand_modality_expert_id limit_by_capacity moe "
        "moe_* prune_gate_by_capacity random_routing"
    ),
    "it takes Paddle's sparse tensors or selected rows": (
        "get_tensor_from_selected_rows merge_selected_rows sparse_* split_selected_rows *_sr"
    ),
    "it reads or writes files or queues": (
        "create_double_buffer_reader create_py_reader dequeue enqueue load load_combine queue_generator "
        "read read_file save save_combine"
    ),
    "it runs code that is not in the model's files": "ap_* fusion_group py_func run_program",
    "only Paddle's executor or its debugging tools use it": (
        "accuracy_check check_memory_continue *_check_model_nan_inf check_numerics copy_cross_scope "
        "delete_var fetch_v2 get_places nop npu_identity shadow_feed* shadow_output"
    ),
    "only eager mode makes it": "batched_gemm copy_to index_elementwise_* int_bincount set view_shape",
    "Paddle cannot run it in a saved program": "view_dtype",
    "it belongs to an experiment in automatic differentiation": "*_p",
    "Paddle's optimizer for one kind of device makes it, so export the model from before that": (
        "add_group_norm_silu attention_lstm conv2d_transpose_bias dequantize fused_conv2d* fused_conv3d "
        "fused_elementwise_* fused_embedding_fc_lstm fused_matmul fused_scale_bias_* "
        "fused_softplus fused_token_prune fused_transpose fusion_seqexpand_concat_fc "
        "fusion_seqpool_cvm_concat gemm_epilogue max_pool2d_v2 multi_gru onednn_to_paddle_layout quantize "
        "requantize squeeze_excitation_block transfer_layout *_xpu yolo_box_head yolo_box_post"
    ),
    "Paddle computes it only on accelerators, so we have no answers to test a rule against": (
        "apply_per_channel_scale batch_fc bilateral_slice blha_get_max_len block_multihead_attention "
        "calc_reduced_attn_scores flash_attn_unpadded flash_attn_v3* flash_attn_varlen_qkvpacked "
        "flashmask_attention* fp8_* fused_act_dequant fused_dot_product_attention fused_gate_attention "
        "fused_multi_transformer* fused_partial_rope fused_seqpool_cvm fused_stack*_quant "
        "fused_transpose_*_quant fused_weighted_swiglu_act_quant llm_int8_linear masked_multihead_attention "
        "qkv_unpack_mha quant_linear rank_attention resnet_basic_block resnet_unit sparse_attention "
        "unzip variable_length_memory_efficient_attention weight_dequantize "
        "weight_only_linear"
    ),
    "it draws random samples in a way that ONNX has no operator for": (
        "graph_khop_sampler graph_sample_neighbors random_crop shuffle_batch tdm_sampler "
        "weighted_sample_neighbors"
    ),
    "Paddle leaves the order of its results open": "eig eigvals similarity_focus",
    "it needs a kernel that we do not have": (
        "decode_jpeg faster_tokenizer locality_aware_nms lookup_table_dequant pyramid_hash"
    ),
    "it is rare, and no rule has been written": (
        "equal_reduce filter_by_instag gaussian_random_batch_size_like match_matrix_tensor "
        "roi_perspective_transform sequence_topk_avg_pooling tree_conv var_conv_2d "
        "weight_quantize"
    ),
}
_IN_LEGACY_ONLY = {
    "Paddle 2.6 has no kernel for its legacy form": "fill",
    "only PIR programs hold it": "full_int_array",
}
_IN_PIR_ONLY = {
    "programs hold `array_write_` in its place": "write_to_array",
    "programs hold `matmul` or `embedding` in its place": "legacy_matmul lookup_table matmul_with_flatten",
    "programs hold `full` or `full_like` in its place": "ones ones_like zeros zeros_like",
    "PIR does not record the nested LoD that it needs, so save the model in the legacy format": (
        "beam_search beam_search_decode"
    ),
    "Paddle 3 cannot run it, so save the model in the legacy format": (
        "fake_channel_wise_quantize_abs_max lod_reset"
    ),
    "only a translated legacy program holds it, so export that": (
        "fusion_seqpool_concat lod_array_length soft_relu"
    ),
}


LEFT_OUT_OF_LEGACY = by_name(_BY_REASON) | by_name(_IN_LEGACY_ONLY)
LEFT_OUT_OF_PIR = by_name(_BY_REASON) | by_name(_IN_PIR_ONLY)
