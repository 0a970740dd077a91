# Which columns hold what in each kind of bill. docs/bills.md explains the keys. The first layout whose `needs` a file meets is
# used. Case, spaces and punctuation in a column's name do not count, so `lineItem/UsageType` is `line_item_usage_type`.
layouts:
  # FOCUS 1.0 to 1.3, with the columns that AWS, Microsoft and later drafts add.
  - name: spantally-focus
    like: focus
    needs: [BilledCost, x_Bucket, x_Provenance]
    has_other_services: false
    skip: {x_Estimated: "true"}
    provider: unknown
    columns:
      provider: [x_Provider, InvoiceIssuerName]
      account: [SubAccountId, BillingAccountName]
      model: x_Model
      meter: x_Bucket
  - name: focus
    needs: [BilledCost, ChargePeriodStart|BillingPeriodStart]
    has_other_services: true
    columns:
      start: ChargePeriodStart
      end: ChargePeriodEnd
      month: BillingPeriodStart
      provider: [InvoiceIssuerName, InvoiceIssuer, HostProviderName, ProviderName, Provider, ServiceProviderName]
      account: [SubAccountId, SubAccountName, BillingAccountId, BillingAccountName, ResourceId, ResourceName]
      category: [ServiceSubcategory, ServiceCategory]
      service: ServiceName
      product: [x_SkuMeterSubcategory, x_SkuMeterCategory]
      meter: [x_SkuMeterName, x_UsageType, SkuMeter]
      description: [ChargeDescription, SkuId]
      resource: ResourceId
      model: ["SkuPriceDetails#ModelId", "SkuPriceDetails#x_ModelId", x_ModelId, x_Model, x_ModelName]
      charge_type: ChargeCategory
      charge_class: ChargeClass
      quantity: [PricingQuantity, ConsumedQuantity, UsageQuantity]
      unit: [x_PricingUnitDescription, PricingUnit, ConsumedUnit, UsageUnit]
      amount: BilledCost
      currency: BillingCurrency
      amortized: EffectiveCost
      usd_amount: x_BilledCostInUsd

  # CUR 2.0 and the legacy Cost and Usage Report, as delivered or as Athena saves them.
  - name: aws-cur
    needs: [line_item_unblended_cost|line_item_net_unblended_cost|line_item_blended_cost]
    provider: aws
    has_other_services: true
    columns:
      start: line_item_usage_start_date
      end: line_item_usage_end_date
      month: bill_billing_period_start_date
      account: [line_item_usage_account_id, line_item_usage_account_name, line_item_iam_principal, line_item_resource_id]
      service: ["product#product_name", product_name, line_item_product_code, product_servicecode]
      product: line_item_product_code
      meter: [line_item_usage_type, product_usagetype]
      description: line_item_line_item_description
      resource: line_item_resource_id
      charge_type: line_item_line_item_type
      quantity: line_item_usage_amount
      unit: pricing_unit
      amount: [line_item_unblended_cost, line_item_blended_cost]
      discount: discount_total_discount
      net_amount: line_item_net_unblended_cost
      currency: line_item_currency_code

  # Cost details of an enterprise or customer agreement, actual or amortized, and downloads from cost analysis.
  - name: azure
    needs:
      - MeterName|MeterCategory|x_SkuMeterName|SkuMeter
      - CostInBillingCurrency|Cost|PreTaxCost|ExtendedCost|DailyCost|BilledCost|EffectiveCost
    provider: azure
    has_other_services: true
    dates: month-first
    columns:
      start: [Date, UsageDate, UsageDateTime, Day]
      month: [BillingPeriodEndDate, BillingPeriodStartDate, BillingMonth]
      account: [ResourceId, InstanceId, ResourceName, SubscriptionId, SubscriptionGuid, SubscriptionName, ResourceGroup,
                ResourceGroupName]
      service: [MeterCategory, ServiceName]
      product: [MeterSubCategory, ServiceTier, ProductName, Product, ProductOrderName]
      meter: [MeterName, Meter, x_SkuMeterName, SkuMeter]
      description: [ProductName, Product, ProductOrderName, PlanName]
      charge_type: ChargeType
      quantity: [Quantity, UsageQuantity, ConsumedQuantity]
      unit: UnitOfMeasure
      amount: [CostInBillingCurrency, Cost, PreTaxCost, ExtendedCost, DailyCost, BilledCost, EffectiveCost]
      currency: [BillingCurrency, BillingCurrencyCode, Currency]
      usd_amount: [CostInUsd, CostUSD]
  - name: azure-cost-analysis
    like: azure
    needs: [Meter, ServiceName|ResourceId|CostUSD|UsageDate, Cost|PreTaxCost]

  # The billing export in BigQuery, as a dump of the table or a query's result.
  - name: google-export
    needs: [sku.description|sku|service.description, usage_start_time, cost|total_cost]
    provider: google-vertex
    has_other_services: true
    columns:
      start: [usage_start_time, usage_date, date, day]
      end: usage_end_time
      month: [invoice.month, month]
      account: [project.id, project.name, project.number, billing_account_id]
      service: [service.description, service]
      meter: [sku.description, sku]
      charge_type: cost_type
      quantity: [usage.amount, usage.amount_in_pricing_units]
      unit: [usage.unit, usage.pricing_unit]
      amount: [cost, total_cost]
      credits: [credits, credits.amount]
      currency: currency
      usd_rate: currency_conversion_rate
  # The console's Reports and Cost table.
  - name: google-reports
    needs: [SKU description|Service description, Unrounded subtotal|Subtotal]
    provider: google-vertex
    has_other_services: true
    timezone: America/Los_Angeles
    end_is_last_day: true
    may_overlap: true
    columns:
      start: [Date, Usage start date]
      end: Usage end date
      month: [Month, Invoice month]
      account: [Project ID, Project name, Project number]
      service: Service description
      meter: SKU description
      charge_type: [Credit type, Cost type]
      quantity: Usage amount
      unit: Usage unit
      amount: [Unrounded subtotal, Subtotal, Unrounded cost, Cost]
      included_credits: [Savings programs, Savings programmes, Other savings, Discounts, Promotions and others]
      currency: Currency
      usd_rate: Currency exchange rate
  - name: google-cost-table
    like: google-reports
    needs: [SKU description|Service description, Unrounded cost|Usage start date]
  - name: google-query
    like: google-export
    needs: [sku.description|service.description, cost|total_cost]

  # OpenRouter: the activity page's CSV, with a row for each call, and /api/v1/activity, with one for each day.
  - name: openrouter
    needs: [model_permaslug, cost_total|usage]
    provider: openrouter
    may_overlap: true
    columns:
      start: [created_at, date]
      account: [workspace_id, api_key_name, app_name]
      request_id: generation_id
      model: [model, model_permaslug]
      tokens: [tokens_prompt, tokens_completion, prompt_tokens, completion_tokens]
      amount: [cost_total, usage]
      own_key: byok_usage_inference

  # LiteLLM's spend logs and daily tables, from its API or its database. Its figures are its own arithmetic.
  - name: litellm
    needs: [spend, startTime|custom_llm_provider|model_group|request_id]
    provider: litellm
    is_invoice: false
    skip: {cache_hit: "true"}
    columns:
      start: [startTime, date]
      provider: custom_llm_provider
      account: [team_id, "metadata#user_api_key_alias", api_key, organization_id]
      request_id: [request_id, litellm_call_id]
      model: [model, model_group]
      tokens: [prompt_tokens, completion_tokens]
      amount: spend

  # OpenAI's and Anthropic's reports, from their APIs or their consoles.
  - name: openai-costs
    needs: amount.value
    provider: openai
    ends_exactly: true
    may_overlap: true
    columns:
      start: [start_time, start_time_iso, date]
      end: [end_time, end_time_iso]
      account: [account, project_id, project_name, api_key_id, organization_id, organization_name]
      model: model
      meter: line_item
      description: token_type
      quantity: quantity
      unit: quantity_unit
      amount: amount.value
      currency: [amount.currency, currency]
  - name: openai-usage
    like: openai-costs
    needs: [input_tokens, num_model_requests]
    columns: {amount: [], tokens: [input_tokens, output_tokens]}
  - name: anthropic-costs
    needs: [starting_at, amount]
    provider: anthropic
    amount_unit: 0.01
    ends_exactly: true
    may_overlap: true
    columns:
      start: [starting_at, usage_date_utc, date]
      end: ending_at
      account: [account, workspace_id, workspace, api_key_id, api_key]
      model: [model, model_version]
      meter: [token_type, cost_type]
      description: description
      amount: amount
      currency: currency
  - name: anthropic-costs-csv
    like: anthropic-costs
    needs: [usage_date_utc, cost_usd]
    amount_unit: 1
    columns: {amount: cost_usd}
  - name: anthropic-usage
    like: anthropic-costs
    needs: uncached_input_tokens|usage_input_tokens_no_cache
    columns:
      amount: []
      tokens: [uncached_input_tokens, cache_read_input_tokens, cache_creation.ephemeral_5m_input_tokens,
               cache_creation.ephemeral_1h_input_tokens, output_tokens, usage_input_tokens_no_cache,
               usage_input_tokens_cache_write_5m, usage_input_tokens_cache_write_1h, usage_input_tokens_cache_read,
               usage_output_tokens]
  # A page of idle days has no results, and still says which days it covers.
  - {name: openai-idle, like: openai-usage, needs: [start_time, no_results]}
  - {name: anthropic-idle, like: anthropic-usage, needs: [starting_at, no_results]}

  # A table that someone made.
  - name: plain
    needs: [model|model_name, amount|cost|amount_usd|cost_usd]
    columns:
      start: [start_time_iso, start_time, starting_at, usage_date_utc, date, day, usage_date]
      end: [end_time_iso, end_time, ending_at]
      month: month
      provider: [provider, vendor]
      account: [account, project_id, project_name, workspace_id, workspace, api_key_id, api_key, organization_id,
                organization_name]
      request_id: [request_id, response_id]
      model: [model, model_name]
      charge_type: [kind, type, charge_type]
      tokens: [input_tokens, output_tokens]
      amount: [amount, cost, amount_usd, cost_usd]
      currency: [currency, amount_currency]
