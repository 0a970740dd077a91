"""The keys under which emitters put prompts, completions and what tools were given and returned."""

import re

# Each stands for itself and for all keys below it.
_FAMILIES = r"""
    gen_ai\.(?:input\.messages|output\.messages|system_instructions|completion|prompt(?!\.(?:name|version)\Z)|content|choice
        |(?:user|system|assistant|tool)\.message|event\.content|task\.(?:input|output)|tool\.(?:call\.)?(?:arguments|args|result|input|output)
        |retrieval\.(?:documents|query)|request\.(?:input|messages|instructions)|response\.(?:text|content))
    |(?:input|output)\.(?:value|images)
    |llm\.(?:input_messages|output_messages|prompts|choices|function_call|prompt_template\.(?:template|variables)
        |\w+\.(?:messages|contents?|choices|candidates|system|system_instruction|input|output|prompt|instructions))
    |embedding\.embeddings|retrieval\.documents|reranker\.(?:query|input_documents|output_documents)
    |ai\.(?:prompt|values?|embeddings?|documents|(?:response|result)\.(?:text|object|toolCalls|reasoning|files)|toolCall\.(?:args|result|input|output))
    |ag\.data|(?:langfuse\.(?:observation|trace)|traceloop\.entity|mastra\.\w+|braintrust)\.(?:input|output)(?:_json)?
    |traceloop\.prompt\.template(?:_variables)?|mlflow\.(?:spanInputs|spanOutputs|chunk\.value|chat\.messages)
    |gcp\.vertex\.agent\.(?:llm_request|llm_response|tool_call_args|tool_response|data)
    |pydantic_ai\.(?:all_messages|instructions)|tool\.(?:parameters|result|input|output)|response\.model_output
"""
_KEYS = """
    prompt user_prompt prompt_text system_prompt system_prompt_preview request_text response_text request_data response_data
    content message messages arguments input output response completion final_result events all_messages_events new_context
    tool_input tool_output tool_parameters tool_arguments tool_response function_args full_command
    model_request_parameters crew_inputs crew_tasks task_description formatted_description
"""
CONTENT_KEY = re.compile(rf"(?:{_FAMILIES})(?:\.|\Z)|(?:{'|'.join(_KEYS.split())})\Z".encode(), re.VERBOSE)

# The conventions' events, such as `gen_ai.user.message`, carry content in their body.
CONTENT_EVENT = b"gen_ai."
